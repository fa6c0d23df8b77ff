// Functions of one element.
#include "ops/activation/activation_attributes.h"
#include "ops/logic/infinity_attributes.h"
#include "registry/operator.h"
#include "vulkan/encoding/expression.h"
#include "vulkan/encoding/kernel.h"

namespace sard::vulkan::unary_kernel {

using namespace codes;

class Unary final : public Kernel {
 public:
  explicit Unary(Function function) : function_(function) {}

  void encode(Encoder& encoder) const override {
    Expression expression(encoder);
    expression.write(expression.apply(function_, expression.input(0)));
  }

 private:
  Function function_;
};

template <Function (*kChoose)(const KernelInfo&)>
KernelDef row(std::string_view name, std::string_view attributes = "",
              TypeSet types = DType::kFloat32) {
  return {.name = name,
          .attributes = attributes,
          .types = types,
          .create = [](const KernelInfo& node) -> std::unique_ptr<Kernel> {
            return std::make_unique<Unary>(kChoose(node));
          }};
}

template <uint32_t kOnFloats, uint32_t kOnIntegers = kOnFloats>
Function fixed(const KernelInfo& node) {
  return {kDeviceFloats.contains(node.input_type(0)) ? kOnFloats : kOnIntegers};
}

Function activation(const KernelInfo& node) {
  return to_function(node.cpu_operator.as_activation().value());
}

Function exponential_unit(const KernelInfo& node) {
  const ops::ExponentialUnitAttributes unit(node);
  return {kExponentialUnit, static_cast<float>(unit.slope), static_cast<float>(unit.scale),
          static_cast<float>(unit.rate)};
}

Function threshold(const KernelInfo& node) {
  return {kThreshold, ops::ThresholdedReluAttributes(node).alpha};
}

Function shrink(const KernelInfo& node) {
  const ops::ShrinkAttributes attributes(node);
  return {kShrink, attributes.bias, attributes.lambda};
}

Function is_infinite(const KernelInfo& node) {
  const ops::InfinityAttributes sought(node);
  return {kIsInfinite, sought.finds_positive ? 1.0F : 0.0F, sought.finds_negative ? 1.0F : 0.0F};
}

constexpr TypeSet kSigned = kIndexTypes | DType::kFloat32;
constexpr TypeSet kTested = kDeviceFloats | DType::kBool;

std::vector<KernelDef> definitions() {
  return {row<fixed<kAbs, kIntegerAbs>>("Abs", "", kSigned),
          row<fixed<kNegate, kIntegerNegate>>("Neg", "", kSigned),
          row<fixed<kSign, kIntegerSign>>("Sign", "", kSigned),
          row<fixed<kNot>>("Not", "", DType::kBool),
          row<fixed<kComplement>>("BitwiseNot", "", kIndexTypes),
          row<fixed<kIsNan>>("IsNaN", "", kTested),
          row<is_infinite>("IsInf", "detect_negative detect_positive", kTested),
          row<fixed<kReciprocal>>("Reciprocal"),
          row<fixed<kSqrt>>("Sqrt"),
          row<fixed<kFloor>>("Floor"),
          row<fixed<kCeil>>("Ceil"),
          row<fixed<kRound>>("Round"),
          row<fixed<kExp>>("Exp"),
          row<fixed<kExpm1>>("Expm1"),
          row<fixed<kLog>>("Log"),
          row<fixed<kLog1p>>("Log1p"),
          row<fixed<kErf>>("Erf"),
          row<fixed<kSin>>("Sin"),
          row<fixed<kCos>>("Cos"),
          row<fixed<kTan>>("Tan"),
          row<fixed<kAsin>>("Asin"),
          row<fixed<kAcos>>("Acos"),
          row<fixed<kAtan>>("Atan"),
          row<fixed<kSinh>>("Sinh"),
          row<fixed<kCosh>>("Cosh"),
          row<fixed<kAsinh>>("Asinh"),
          row<fixed<kAcosh>>("Acosh"),
          row<fixed<kAtanh>>("Atanh"),
          row<fixed<kSoftplus>>("Softplus"),
          row<fixed<kMish>>("Mish"),
          row<fixed<kSoftsign>>("Softsign"),
          row<activation>("Relu"),
          row<activation>("LeakyRelu", "alpha"),
          row<activation>("Sigmoid"),
          row<activation>("HardSigmoid", "alpha beta"),
          row<activation>("HardSwish"),
          row<activation>("Swish", "alpha"),
          row<activation>("Tanh"),
          row<activation>("Gelu", "approximate"),
          row<exponential_unit>("Elu", "alpha"),
          row<exponential_unit>("Celu", "alpha"),
          row<exponential_unit>("Selu", "alpha gamma"),
          row<threshold>("ThresholdedRelu", "alpha"),
          row<shrink>("Shrink", "bias lambd")};
}

}  // namespace sard::vulkan::unary_kernel

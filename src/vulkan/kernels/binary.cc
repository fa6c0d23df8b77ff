// Functions of two elements, which some operators apply to any number of inputs in turn.
#include "vulkan/encoding/expression.h"
#include "vulkan/encoding/kernel.h"

namespace sard::vulkan::binary_kernel {

using namespace codes;

enum class Form { kPlain, kExchanged, kAveraged };

class Binary final : public Kernel {
 public:
  Binary(uint32_t code, Form form) : code_(code), form_(form) {}

  void encode(Encoder& encoder) const override {
    Expression expression(encoder);
    Expression::Term result = expression.input(0);
    for (size_t index = 1; index < encoder.input_count(); ++index) {
      Expression::Term other = expression.input(index);
      if (code_ == kPower && encoder.input(index).type() != DType::kFloat32)
        other = expression.apply({kIntegerToFloat}, other);
      if (form_ == Form::kExchanged) std::swap(result, other);
      result = expression.apply({code_}, result, other);
    }
    if (form_ == Form::kAveraged)
      result =
          expression.apply({kDivideByAlpha, static_cast<float>(encoder.input_count())}, result);
    if (encoder.output().type() == DType::kInt8) result = expression.apply({kWrapToInt8}, result);
    if (encoder.output().type() == DType::kUint8) result = expression.apply({kWrapToUint8}, result);
    expression.write(result);
  }

 private:
  uint32_t code_;
  Form form_;
};

constexpr uint32_t kNone = kIdentity;

template <uint32_t kOnFloats, uint32_t kOnIntegers, Form kForm = Form::kPlain>
KernelDef row(std::string_view name) {
  const auto create = [](const KernelInfo& node) -> std::unique_ptr<Kernel> {
    const uint32_t code = node.input_type(0) == DType::kFloat32 ? kOnFloats : kOnIntegers;
    if (code == kNone) throw Unfit{fmt::format("its GPU kernel takes no {}", node.input_type(0))};
    if (code == kRectify && node.opset < 7) throw Unfit{"before opset 7, it broadcasts otherwise"};
    return std::make_unique<Binary>(code, kForm);
  };
  // With an `axis`, opsets before 7 broadcast in another way.
  return {.name = name,
          .attributes = "broadcast",
          .inputs = kAnyNumber,
          .types = kDeviceTypes - DType::kFloat16,
          .create = create};
}

std::vector<KernelDef> definitions() {
  return {row<kAdd, kIntegerAdd>("Add"),
          row<kSubtract, kIntegerSubtract>("Sub"),
          row<kMultiply, kIntegerMultiply>("Mul"),
          row<kDivide, kNone>("Div"),
          row<kPower, kNone>("Pow"),
          row<kRectify, kNone>("PRelu"),
          row<kMinimum, kIntegerMinimum>("Min"),
          row<kMaximum, kIntegerMaximum>("Max"),
          row<kAdd, kNone>("Sum"),
          row<kAdd, kNone, Form::kAveraged>("Mean"),
          row<kFloatEqual, kIntegerEqual>("Equal"),
          row<kFloatLess, kIntegerLess>("Less"),
          row<kFloatLessOrEqual, kIntegerLessOrEqual>("LessOrEqual"),
          row<kFloatLess, kIntegerLess, Form::kExchanged>("Greater"),
          row<kFloatLessOrEqual, kIntegerLessOrEqual, Form::kExchanged>("GreaterOrEqual"),
          row<kNone, kAnd>("And"),
          row<kNone, kOr>("Or"),
          row<kNone, kXor>("Xor"),
          row<kNone, kAnd>("BitwiseAnd"),
          row<kNone, kOr>("BitwiseOr"),
          row<kNone, kXor>("BitwiseXor")};
}

}  // namespace sard::vulkan::binary_kernel

#include <algorithm>
#include <limits>

#include "ops/activation/activation_attributes.h"
#include "ops/common/unary_operator.h"
#include "tensor/convert.h"

namespace sard::ops::piecewise_activations_op {

using kernels::Activation;

struct Relu {
  static Activation activation() {
    return {Activation::Kind::kClamp, 0, std::numeric_limits<float>::infinity()};
  }
  template <class T>
  T operator()(T x) const {
    return x < 0 ? T{0} : x;
  }
};

struct LeakyRelu {
  explicit LeakyRelu(const NodeInfo& node) : alpha(node.attributes.get_float("alpha", 0.01F)) {}
  Activation activation() const { return {Activation::Kind::kLeakyRelu, alpha}; }
  double operator()(double x) const { return x < 0 ? alpha * x : x; }

  float alpha;
};

struct ThresholdedRelu : ThresholdedReluAttributes {
  using ThresholdedReluAttributes::ThresholdedReluAttributes;
  template <class T>
  T operator()(T x) const {
    return x > alpha ? x : 0;
  }
};

struct HardSigmoid {
  explicit HardSigmoid(const NodeInfo& node)
      : alpha(node.attributes.get_float("alpha", 0.2F)),
        beta(node.attributes.get_float("beta", 0.5F)) {}
  Activation activation() const { return {Activation::Kind::kHardSigmoid, alpha, beta}; }
  double operator()(double x) const { return std::clamp(alpha * x + beta, 0.0, 1.0); }

  float alpha;
  float beta;
};

struct HardSwish {
  static Activation activation() { return {Activation::Kind::kHardSwish, 1.0F / 6, 0.5F}; }
  double operator()(double x) const { return x * std::clamp(x / 6 + 0.5, 0.0, 1.0); }
};

struct Shrink : ShrinkAttributes {
  using ShrinkAttributes::ShrinkAttributes;
  template <class T>
  T operator()(T x) const {
    const auto value = static_cast<double>(x);
    if (!(value < -lambda || value > lambda)) return 0;
    const float shift = value < -lambda ? bias : -bias;
    // A whole shift keeps the digits of integers that a double cannot hold.
    if (std::is_integral_v<T> && shift == std::trunc(shift)) {
      return wrapping_add(x, convert_number<T>(shift));
    }
    return convert_number<T>(value + shift);
  }
};

constexpr TypeSet kReluTypes = kFloatTypes | kSignedTypes;

SARD_OPERATORS(unary_operator<Relu, kReluTypes>("Relu", 1, "X:T -> Y:T"),
               unary_operator<LeakyRelu>("LeakyRelu", 1, "X:T -> Y:T", "alpha:float"),
               unary_operator<ThresholdedRelu>("ThresholdedRelu", 10, "X:T -> Y:T", "alpha:float"),
               unary_operator<HardSigmoid>("HardSigmoid", 1, "X:T -> Y:T",
                                           "alpha:float, beta:float"),
               unary_operator<HardSwish>("HardSwish", 14, "X:T -> Y:T"),
               unary_operator<Shrink, kNumberTypes>("Shrink", 9, "input:T -> output:T",
                                                    "bias:float, lambd:float"))

}  // namespace sard::ops::piecewise_activations_op

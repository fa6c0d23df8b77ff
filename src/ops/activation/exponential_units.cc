#include "ops/common/unary_operator.h"

namespace sard::ops::exponential_units_op {

// x > 0 ? slope * x : scale * (exp(x * rate) - 1)
struct Unit {
  void map_floats(const float* input, float* output, int64_t count) const {
    kernels::apply_exponential_unit(
        {static_cast<float>(slope), static_cast<float>(scale), static_cast<float>(rate)}, input,
        output, count);
  }
  double operator()(double x) const { return x > 0 ? slope * x : scale * std::expm1(x * rate); }

  double slope = 1;
  double scale = 1;
  double rate = 1;
};

struct Elu : Unit {
  explicit Elu(const NodeInfo& node) { scale = node.attributes.get_float("alpha", 1); }
};

struct Celu : Unit {
  explicit Celu(const NodeInfo& node) {
    scale = node.attributes.get_float("alpha", 1);
    SARD_REQUIRE(scale != 0, "alpha must not be 0");
    rate = 1 / scale;
  }
};

struct Selu : Unit {
  explicit Selu(const NodeInfo& node) {
    slope = node.attributes.get_float("gamma", node.opset < 6 ? 1.0507F : 1.05070102F);
    scale = slope * node.attributes.get_float("alpha", node.opset < 6 ? 1.6732F : 1.67326319F);
  }
};

SARD_OPERATORS(unary_operator<Elu>("Elu", 1, "X:T -> Y:T", "alpha:float"),
               unary_operator<Celu>("Celu", 12, "X:T -> Y:T", "alpha:float"),
               unary_operator<Selu>("Selu", 1, "X:T -> Y:T", "alpha:float, gamma:float"))

}  // namespace sard::ops::exponential_units_op

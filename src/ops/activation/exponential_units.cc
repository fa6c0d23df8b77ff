#include "ops/activation/activation_attributes.h"
#include "ops/common/unary_operator.h"

namespace sard::ops::exponential_units_op {

struct Unit : ExponentialUnitAttributes {
  using ExponentialUnitAttributes::ExponentialUnitAttributes;

  void map_floats(const float* input, float* output, int64_t count) const {
    kernels::apply_exponential_unit(
        {static_cast<float>(slope), static_cast<float>(scale), static_cast<float>(rate)}, input,
        output, count);
  }
  double operator()(double x) const { return x > 0 ? slope * x : scale * std::expm1(x * rate); }
};

SARD_OPERATORS(unary_operator<Unit>("Elu", 1, "X:T -> Y:T", "alpha:float"),
               unary_operator<Unit>("Celu", 12, "X:T -> Y:T", "alpha:float"),
               unary_operator<Unit>("Selu", 1, "X:T -> Y:T", "alpha:float, gamma:float"))

}  // namespace sard::ops::exponential_units_op

// The GELUs of com.microsoft, and the sums that go with them.
#include "ops/contrib/formula.h"

namespace sard::ops::gelu_variants_op {

ValueId tanh_gelu(Formula& formula, ValueId x) {
  return formula.apply("Gelu", {x}, {{"approximate", std::string("tanh")}});
}

ValueId biased_input(Formula& formula) { return formula.plus(formula.input(0), formula.input(1)); }

void gelu(Formula& formula) {
  formula.set_output(0, formula.apply("Gelu", {biased_input(formula)}));
}

void fast_gelu(Formula& formula) {
  formula.set_output(0, tanh_gelu(formula, biased_input(formula)));
}

void gemm_fast_gelu(Formula& formula) {
  const ValueId product = formula.apply("MatMul", {formula.input(0), formula.input(1)});
  formula.set_output(0, tanh_gelu(formula, formula.plus(product, formula.input(2))));
}

void quick_gelu(Formula& formula) {
  const float alpha = formula.attributes().get_float("alpha", 1.702F);
  formula.set_output(0, formula.apply("Swish", {formula.input(0)}, {{"alpha", alpha}}));
}

void bias_split_gelu(Formula& formula) {
  const std::vector<ValueId> halves = formula.split(biased_input(formula), -1, 2);
  formula.set_output(0, formula.apply("Mul", {halves[0], formula.apply("Gelu", {halves[1]})}));
}

void bias_add(Formula& formula) {
  formula.set_output(0, formula.plus(biased_input(formula), formula.input(2)));
}

SARD_OPERATORS(float_formula<gelu>("Gelu", "X:T -> Y:T"),
               float_formula<gelu>("BiasGelu", "A:T, B:T -> C:T"),
               float_formula<fast_gelu>("FastGelu", "X:T, bias?:T -> Y:T"),
               float_formula<gemm_fast_gelu>("GemmFastGelu", "X:T, W:T, bias?:T -> Y:T"),
               float_formula<quick_gelu>("QuickGelu", "X:T -> Y:T", "alpha:float"),
               float_formula<bias_split_gelu>("BiasSplitGelu", "X:T, bias:T -> Y:T"),
               float_formula<bias_add>("BiasAdd", "X:T, bias:T, skip:T -> Y:T"))

}  // namespace sard::ops::gelu_variants_op

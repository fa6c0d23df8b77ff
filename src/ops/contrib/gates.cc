// The gates around linear attention and shared experts.
#include "ops/contrib/formula.h"

namespace sard::ops::gates_op {

void gated_add(Formula& formula) {
  ValueId gate = formula.input(2);
  if (formula.has_input(3))
    gate = formula.apply("Sigmoid", {formula.apply("MatMul", {gate, formula.input(3)})});
  formula.set_output(
      0, formula.plus(formula.input(0), formula.apply("Mul", {formula.input(1), gate})));
}

void gated_rms_norm(Formula& formula) {
  enum class Gate { kSilu, kSwish, kSigmoid };
  const auto kind =
      formula.attributes().get_choice<Gate>("activation", {"silu", "swish", "sigmoid"});
  const ValueId heads =
      formula.apply("Concat", {formula.integers({-1}), formula.apply("Shape", {formula.input(1)})},
                    {{"axis", int64_t{0}}});
  const ValueId normalized = formula.apply(
      "RMSNormalization", {formula.apply("Reshape", {formula.input(0), heads}), formula.input(1)},
      {{"epsilon", formula.attributes().get_float("epsilon", 1e-5F)}});
  const ValueId whole =
      formula.apply("Reshape", {normalized, formula.apply("Shape", {formula.input(0)})},
                    {{"allowzero", int64_t{1}}});
  const ValueId gate =
      formula.apply(kind == Gate::kSigmoid ? "Sigmoid" : "Swish", {formula.input(2)});
  formula.set_output(0, formula.apply("Mul", {whole, gate}));
}

void linear_attention_gate(Formula& formula) {
  const ValueId step =
      formula.apply("Softplus", {formula.plus(formula.input(0), formula.input(1))});
  formula.set_output(0, formula.apply("Mul", {step, formula.input(2)}));
  if (!formula.has_output(1)) return;
  SARD_REQUIRE(formula.has_input(3), "the output beta needs the input b");
  formula.set_output(1, formula.apply("Sigmoid", {formula.input(3)}));
}

void scaled_silu(Formula& formula) {
  const ValueId scale = formula.has_input(1)
                            ? formula.input(1)
                            : formula.number(formula.attributes().get_float("alpha", 1.0F));
  formula.set_output(0, formula.apply("Swish", {formula.apply("Mul", {formula.input(0), scale})}));
}

SARD_OPERATORS(float_formula<gated_add>("GatedAdd", "X:T, Y:T, gate:T, gate_weight?:T -> output:T"),
               float_formula<gated_rms_norm>("GatedRMSNorm", "X:T, scale:T, gate:T -> Y:T",
                                             "activation:string, epsilon:float"),
               float_formula<linear_attention_gate>(
                   "LinearAttentionGate",
                   "a:T, dt_bias:float, decay_scale:float, b?:T -> decay:T, beta?:T"),
               float_formula<scaled_silu>("ScaledSiLU", "X:T, scale?:T -> Y:T", "alpha:float"))

}  // namespace sard::ops::gates_op

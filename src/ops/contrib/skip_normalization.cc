// The normalizations of com.microsoft that first add a residual, and GroupNorm, which need not.
#include "ops/contrib/formula.h"

namespace sard::ops::skip_normalization_op {

enum Output : uint8_t { kY, kMean, kInverseDeviation, kSum };

// The bias goes first, since it belongs to the product that made the input.
ValueId residual_sum(Formula& formula, size_t bias) {
  const ValueId sum =
      formula.plus(formula.plus(formula.input(0), formula.input(bias)), formula.input(1));
  formula.set_output(kSum, sum);
  return sum;
}

Attributes epsilon_of(const Formula& formula) {
  return {{"epsilon", formula.attributes().get_float("epsilon", 1e-12F)}};
}

void skip_layer_normalization(Formula& formula) {
  const bool keeps_statistics = formula.has_output(kMean) || formula.has_output(kInverseDeviation);
  const std::vector<ValueId> results =
      formula.apply({.op_type = "LayerNormalization",
                     .opset = Formula::kOpset,
                     .attributes = epsilon_of(formula),
                     .inputs = {residual_sum(formula, 4), formula.input(2), formula.input(3)}},
                    keeps_statistics ? 3 : 1);
  for (size_t index = 0; index < results.size(); ++index) formula.set_output(index, results[index]);
}

void skip_simplified_layer_normalization(Formula& formula) {
  const std::vector<ValueId> inputs = {residual_sum(formula, 3), formula.input(2)};
  if (!formula.has_output(kMean) && !formula.has_output(kInverseDeviation))
    return formula.set_output(kY, formula.apply("RMSNormalization", inputs, epsilon_of(formula)));
  const std::vector<ValueId> results = formula.apply({.op_type = "SimplifiedLayerNormalization",
                                                      .opset = Formula::kOpset,
                                                      .attributes = epsilon_of(formula),
                                                      .inputs = inputs},
                                                     2);
  formula.set_output(kY, results[0]);
  formula.set_output(kMean,
                     formula.apply("ConstantOfShape", {formula.apply("Shape", {results[1]})}));
  formula.set_output(kInverseDeviation, results[1]);
}

bool has_channels_last(const Formula& formula) {
  return formula.attributes().get_flag("channels_last", true);
}

void normalize_groups(Formula& formula, ValueId x) {
  const Attributes& given = formula.attributes();
  if (has_channels_last(formula)) x = formula.apply("Transpose", {x}, {{"perm", Ints{0, 3, 1, 2}}});
  x = formula.apply(
      "GroupNormalization", {x, formula.input(1), formula.input(2)},
      {{"num_groups", given.get_int("groups")}, {"epsilon", given.get_float("epsilon", 1e-5F)}});
  if (given.get_flag("activation")) x = formula.apply("Swish", {x});
  if (has_channels_last(formula)) x = formula.apply("Transpose", {x}, {{"perm", Ints{0, 2, 3, 1}}});
  formula.set_output(0, x);
}

void group_norm(Formula& formula) { normalize_groups(formula, formula.input(0)); }

void skip_group_norm(Formula& formula) {
  SARD_REQUIRE(has_channels_last(formula), "channels_last must be 1");
  ValueId skip = formula.input(3);
  const std::optional<Dims>& shape = formula.info(3).shape;
  SARD_REQUIRE(shape, ErrorCode::kUnsupported, "the rank of skip must be known at load");
  if (shape->rank() == 2) skip = formula.apply("Unsqueeze", {skip, formula.integers({1, 2})});
  const ValueId sum = formula.plus(formula.plus(formula.input(0), formula.input(4)), skip);
  formula.set_output(1, sum);
  normalize_groups(formula, sum);
}

template <FormulaOperator::Definition kDefinition>
constexpr OperatorDef group_definition(std::string_view name, std::string_view signature) {
  OperatorDef row = float_formula<kDefinition>(
      name, signature, "activation:int, channels_last:int, epsilon:float, groups:int");
  row.types = {{{"T", kHalfTypes | DType::kFloat32}, {"M", kHalfTypes | DType::kFloat32}}};
  return row;
}

SARD_OPERATORS(float_formula<skip_layer_normalization>(
                   "SkipLayerNormalization",
                   "input:T, skip:T, gamma:T, beta?:T, bias?:T -> "
                   "output:T, mean?:float, inv_std_var?:float, input_skip_bias_sum?:T",
                   "epsilon:float"),
               float_formula<skip_simplified_layer_normalization>(
                   "SkipSimplifiedLayerNormalization",
                   "input:T, skip:T, gamma:T, bias?:T -> "
                   "output:T, mean?:float, inv_std_var?:float, input_skip_bias_sum?:T",
                   "epsilon:float"),
               group_definition<group_norm>("GroupNorm", "X:T, gamma:M, beta:M -> Y:T"),
               group_definition<skip_group_norm>(
                   "SkipGroupNorm", "X:T, gamma:M, beta:M, skip:T, bias?:T -> Y:T, S?:T"))

}  // namespace sard::ops::skip_normalization_op

#include "ops/contrib/bert_formulas.h"

namespace sard::ops {

std::vector<ValueId> split_projections(Formula& formula, ValueId merged) {
  const Ints& sizes = formula.attributes().get_ints("qkv_hidden_sizes");
  if (sizes.empty()) return formula.split(merged, -1, 3);
  SARD_REQUIRE(sizes.size() == 3, "qkv_hidden_sizes must have 3 entries, but has {}", sizes.size());
  return formula.apply({.op_type = "Split",
                        .opset = Formula::kOpset,
                        .attributes = {{"axis", int64_t{-1}}},
                        .inputs = {merged, formula.integers(sizes)}},
                       3);
}

namespace {

// Turns the halves of each head as GPT-NeoX does, at the positions that follow the past.
void rotate(Formula& formula, ProjectedInputs& inputs) {
  const auto size_of = [&](ValueId value, int64_t axis) {
    return formula.apply("Gather",
                         {formula.apply("Shape", {value}), formula.constant(Tensor::scalar(axis))});
  };
  const auto in_float = [&](ValueId value) {
    return formula.apply("Cast", {value}, {{"to", static_cast<int64_t>(DType::kFloat32)}});
  };
  const auto number = [&](float value) { return formula.constant(Tensor::scalar(value)); };
  const auto count_to = [&](ValueId end, float step) {
    return formula.apply("Range", {number(0), end, number(step)});
  };
  const Attributes& given = formula.attributes();
  const int64_t rotated = given.get_int("rotary_embedding_dim", 0);
  const ValueId depth =
      rotated > 0 ? number(static_cast<float>(rotated))
                  : formula.apply("Div", {in_float(size_of(inputs.query, 2)),
                                          number(static_cast<float>(given.get_int("num_heads")))});
  const ValueId rates =
      formula.apply("Pow", {number(1e-4F), formula.apply("Div", {count_to(depth, 2), depth})});
  ValueId positions = count_to(in_float(size_of(inputs.query, 1)), 1);
  if (inputs.past != kAbsent)
    positions = formula.plus(
        positions,
        in_float(inputs.past_length != kAbsent ? inputs.past_length : size_of(inputs.past, 3)));
  const ValueId angles =
      formula.apply("Mul", {formula.apply("Unsqueeze", {positions, formula.integers({1})}), rates});
  const ValueId cosines = formula.apply("Cos", {angles});
  const ValueId sines = formula.apply("Sin", {angles});
  for (ValueId* part : {&inputs.query, &inputs.key}) {
    *part = formula.apply({.op_type = "RotaryEmbedding",
                           .domain = std::string(kMicrosoftDomain),
                           .attributes = formula.attributes({"num_heads", "rotary_embedding_dim"}),
                           .inputs = {*part, formula.integers({0}), cosines, sines}},
                          1)[0];
  }
}

}  // namespace

void attend_projected(Formula& formula, ProjectedInputs inputs) {
  if (!formula.attributes().get_flag("past_present_share_buffer"))
    inputs.past_length = kAbsent;
  else
    SARD_REQUIRE(inputs.past_length != kAbsent,
                 "past_present_share_buffer needs past_sequence_length");
  if (formula.attributes().get_flag("do_rotary")) rotate(formula, inputs);
  const ValueId first_axis = formula.integers({0});
  std::vector<ValueId> past = {kAbsent, kAbsent};
  if (inputs.past != kAbsent) {
    past = formula.split(inputs.past, 0, 2);
    for (ValueId& half : past) half = formula.apply("Squeeze", {half, first_axis});
  }
  const std::vector<ValueId> results = formula.apply(
      {.op_type = "MultiHeadAttention",
       .domain = std::string(kMicrosoftDomain),
       .attributes =
           formula.attributes({"mask_filter_value", "num_heads", "scale", "unidirectional"}),
       .inputs = {inputs.query, inputs.key, inputs.value, kAbsent, inputs.mask,
                  inputs.attention_bias, past[0], past[1], inputs.past_length}},
      formula.has_output(1) ? 3 : 1);
  formula.set_output(0, results[0]);
  if (!formula.has_output(1)) return;
  formula.set_output(1, formula.apply("Concat",
                                      {formula.apply("Unsqueeze", {results[1], first_axis}),
                                       formula.apply("Unsqueeze", {results[2], first_axis})},
                                      {{"axis", int64_t{0}}}));
}

namespace {

ValueId token_positions(Formula& formula, ValueId token_ids) {
  const ValueId one = formula.constant(Tensor::scalar<int64_t>(1));
  const ValueId length = formula.apply("Gather", {formula.apply("Shape", {token_ids}), one});
  return formula.apply("Range", {formula.constant(Tensor::scalar<int64_t>(0)), length, one});
}

ValueId count_unmasked(Formula& formula, ValueId mask, ValueId token_ids) {
  if (mask == kAbsent) {
    return formula.apply("ConstantOfShape",
                         {formula.apply("Shape", {token_ids}, {{"end", int64_t{1}}})},
                         {{"value", Tensor::zeros(DType::kInt32, {1})}});
  }
  const ValueId seen = formula.apply("Equal", {mask, formula.constant(Tensor::scalar<int32_t>(1))});
  const ValueId ones = formula.apply("Cast", {seen}, {{"to", static_cast<int64_t>(DType::kInt32)}});
  return formula.apply("ReduceSum", {ones, formula.integers({1})}, {{"keepdims", int64_t{0}}});
}

}  // namespace

ValueId embed_and_normalize(Formula& formula, ValueId positions,
                            FunctionRef<ValueId(ValueId read, int input)> as_floats) {
  using enum EmbedInput;
  const auto input = [&](EmbedInput which) { return formula.input(static_cast<int>(which)); };
  const auto floats = [&](EmbedInput which, ValueId ids = kAbsent) {
    const ValueId read =
        ids == kAbsent ? input(which) : formula.apply("Gather", {input(which), ids});
    return as_floats(read, static_cast<int>(which));
  };
  const bool has_segments = input(kSegments) != kAbsent;
  SARD_REQUIRE(has_segments == (input(kSegmentIds) != kAbsent),
               "segment_ids and segment_embedding must be given together");
  const ValueId tokens = input(kTokenIds);
  if (positions == kAbsent) positions = token_positions(formula, tokens);
  const ValueId words = floats(kWords, tokens);
  ValueId sum = formula.plus(words, floats(kPositions, positions));
  if (has_segments) sum = formula.plus(sum, floats(kSegments, input(kSegmentIds)));
  formula.set_output(
      0, formula.apply("LayerNormalization", {sum, floats(kGamma), floats(kBeta)},
                       {{"epsilon", formula.attributes().get_float("epsilon", 1e-12F)}}));
  if (formula.has_output(1)) formula.set_output(1, count_unmasked(formula, input(kMask), tokens));
  return sum;
}

}  // namespace sard::ops

// The operators of com.microsoft that scale an integer product, and its quantized BERT operators.
// The passes fuse their products as they do those of dynamic quantization.
#include "ops/common/byte_coding.h"
#include "ops/contrib/bert_formulas.h"

namespace sard::ops::scaled_products_op {

struct Quantized {
  ValueId bytes;
  ValueId scale;
  ValueId zero_point;
};

Quantized quantized_input(const Formula& formula, size_t bytes, size_t scale, size_t zero_point) {
  return {formula.input(bytes), formula.input(scale), formula.input(zero_point)};
}

ValueId scaled_product(Formula& formula, const Quantized& a, const Quantized& b,
                       ValueId sum_bias = kAbsent) {
  const ValueId sums = formula.plus(
      formula.apply("MatMulInteger", {a.bytes, b.bytes, a.zero_point, b.zero_point}), sum_bias);
  return formula.apply(
      "Mul", {formula.apply("Cast", {sums}, {{"to", static_cast<int64_t>(DType::kFloat32)}}),
              formula.apply("Mul", {a.scale, b.scale})});
}

void dynamic_quantize_matmul(Formula& formula) {
  const std::vector<ValueId> a = formula.apply(
      {.op_type = "DynamicQuantizeLinear", .opset = Formula::kOpset, .inputs = {formula.input(0)}},
      3);
  const ValueId product =
      scaled_product(formula, {a[0], a[1], a[2]}, quantized_input(formula, 1, 2, 3));
  formula.set_output(0, formula.plus(product, formula.input(4)));
}

void matmul_integer_to_float(Formula& formula) {
  const ValueId product =
      scaled_product(formula, quantized_input(formula, 0, 2, 4), quantized_input(formula, 1, 3, 5));
  formula.set_output(0, formula.plus(product, formula.input(6)));
}

void gemm(Formula& formula) {
  const auto side = [&](size_t first, std::string_view flag) {
    Quantized matrix = quantized_input(formula, first, first + 1, first + 2);
    const std::optional<Dims>& shape = formula.info(first).shape;
    SARD_REQUIRE(!shape || shape->rank() == 2, "A and B must be matrices, but one has shape {}",
                 shape.value_or(Dims()));
    if (formula.attributes().get_flag(flag))
      matrix.bytes = formula.apply("Transpose", {matrix.bytes}, {{"perm", Ints{1, 0}}});
    return matrix;
  };
  Quantized a = side(0, "transA");
  const float alpha = formula.attributes().get_float("alpha", 1.0F);
  a.scale = formula.apply("Mul", {a.scale, formula.constant(Tensor::scalar(alpha))});
  const ValueId product = scaled_product(formula, a, side(3, "transB"), formula.input(6));
  SARD_REQUIRE(formula.has_input(7) == formula.has_input(8),
               "y_scale and y_zero_point must be given together");
  formula.set_output(
      0, formula.has_input(7)
             ? formula.apply("QuantizeLinear", {product, formula.input(7), formula.input(8)})
             : product);
}

// The weights are cut rather than their product, since that is done once.
void attention(Formula& formula) {
  enum Input : uint8_t { kX, kW, kBias, kXScale, kWScale, kMask, kXZero, kWZero, kPast };
  const ValueId columns = formula.apply("Shape", {formula.input(kBias)});
  const auto cut = [&](Input parameter) {
    if (!formula.has_input(parameter)) return std::vector(3, kAbsent);
    return split_projections(formula, formula.apply("Expand", {formula.input(parameter), columns}));
  };
  std::vector<ValueId> parts = split_projections(formula, formula.input(kW));
  const std::vector<ValueId> scales = cut(kWScale);
  const std::vector<ValueId> zero_points = cut(kWZero);
  const std::vector<ValueId> biases = cut(kBias);
  for (size_t index = 0; index < parts.size(); ++index) {
    parts[index] =
        formula.plus(scaled_product(formula, quantized_input(formula, kX, kXScale, kXZero),
                                    {parts[index], scales[index], zero_points[index]}),
                     biases[index]);
  }
  attend_projected(formula,
                   {parts[0], parts[1], parts[2], formula.input(kMask), formula.input(kPast)});
}

void embed_layer_normalization(Formula& formula) {
  // The five tensors' scales follow the mask, and their zero points follow the scales.
  embed_and_normalize(formula, kAbsent, [&](ValueId bytes, int input) {
    return formula.apply("DequantizeLinear",
                         {bytes, formula.input(input + 6), formula.input(input + 11)});
  });
}

template <FormulaOperator::Definition kDefinition>
constexpr OperatorDef definition(std::string_view name, std::string_view signature,
                                 std::string_view attributes = {}) {
  return {.name = name,
          .domain = kMicrosoftDomain,
          .signature = signature,
          .types = {{{"T", DType::kFloat16 | DType::kFloat32},
                     {"TA", kByteTypes},
                     {"TB", kByteTypes},
                     {"TZ", kByteTypes},
                     {"TY", kByteTypes | DType::kFloat32}}},
          .attributes = attributes,
          .traits = kWidensHalves,
          .create = make_formula<kDefinition>};
}

SARD_OPERATORS(
    definition<dynamic_quantize_matmul>(
        "DynamicQuantizeMatMul",
        "A:float, B:TB, b_scale:float, b_zero_point?:TB, bias?:float -> Y:float"),
    definition<matmul_integer_to_float>("MatMulIntegerToFloat",
                                        "A:TA, B:TB, a_scale:T, b_scale:T, a_zero_point?:TA, "
                                        "b_zero_point?:TB, bias?:T -> Y:T"),
    definition<gemm>("QGemm",
                     "A:TA, a_scale:float, a_zero_point:TA, B:TB, b_scale:float, b_zero_point:TB, "
                     "C?:int32, y_scale?:float, y_zero_point?:TZ -> Y:TY",
                     "alpha:float, transA:int, transB:int"),
    definition<attention>(
        "QAttention",
        "input:TA, weight:TB, bias:T, input_scale:T, weight_scale:T, mask_index?:int32, "
        "input_zero_point?:TA, weight_zero_point?:TB, past?:T -> output:T, present?:T",
        "do_rotary:int, mask_filter_value:float, num_heads:int, "
        "past_present_share_buffer:int, scale:float, unidirectional:int"),
    definition<embed_layer_normalization>(
        "QEmbedLayerNormalization",
        "input_ids:int32, segment_ids?:int32, word_embedding:TB, position_embedding:TB, "
        "segment_embedding?:TB, gamma:TB, beta:TB, mask?:int32, word_embedding_scale:float, "
        "position_embedding_scale:float, segment_embedding_scale?:float, gamma_scale:float, "
        "beta_scale:float, word_embedding_zero_point:TB, position_embedding_zero_point:TB, "
        "segment_embedding_zero_point?:TB, gamma_zero_point:TB, beta_zero_point:TB -> "
        "output:float, mask_index:int32",
        "epsilon:float"))

}  // namespace sard::ops::scaled_products_op

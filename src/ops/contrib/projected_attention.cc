// Attention of com.microsoft, which makes its queries, keys and values from one input.
#include "ops/contrib/bert_formulas.h"

namespace sard::ops::projected_attention_op {

enum Input : uint8_t { kX, kWeights, kBias, kMask, kPast, kAttentionBias, kPastLength };

// The weights are cut rather than their product, since that is done once.
void attention(Formula& formula) {
  std::vector<ValueId> parts = split_projections(formula, formula.input(kWeights));
  const std::vector<ValueId> biases = formula.has_input(kBias)
                                          ? split_projections(formula, formula.input(kBias))
                                          : std::vector(parts.size(), kAbsent);
  for (size_t index = 0; index < parts.size(); ++index) {
    parts[index] =
        formula.plus(formula.apply("MatMul", {formula.input(kX), parts[index]}), biases[index]);
  }
  attend_projected(formula,
                   {parts[0], parts[1], parts[2], formula.input(kMask), formula.input(kPast),
                    formula.input(kAttentionBias), formula.input(kPastLength)});
}

SARD_OPERATORS({.name = "Attention",
                .domain = kMicrosoftDomain,
                .signature = "input:T, weights:T, bias?:T, mask_index?:int32, past?:T, "
                             "attention_bias?:T, past_sequence_length?:int32 -> "
                             "output:T, present?:T",
                .types = {{{"T", kHalfTypes | DType::kFloat32}}},
                .attributes = "do_rotary:int, mask_filter_value:float, num_heads:int, "
                              "past_present_share_buffer:int, qkv_hidden_sizes:ints, "
                              "rotary_embedding_dim:int, scale:float, unidirectional:int",
                .traits = kWidensHalves,
                .create = make_formula<attention>})

}  // namespace sard::ops::projected_attention_op

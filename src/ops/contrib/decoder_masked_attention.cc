// DecoderMaskedMultiHeadAttention is MultiHeadAttention for one token, with its inputs in another
// order.
#include "ops/contrib/formula.h"

namespace sard::ops::decoder_masked_attention_op {

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kMask,
  kAttentionBias,
  kPastKey,
  kPastValue,
  kPastLength,
  kBeamWidth,
  kIndirection,
  kBias
};

void decoder_masked_attention(Formula& formula) {
  std::vector<ValueId> inputs;
  for (const Input input : {kQuery, kKey, kValue, kBias, kMask, kAttentionBias, kPastKey,
                            kPastValue, kPastLength, kIndirection})
    inputs.push_back(formula.input(input));
  if (!formula.has_input(kKey) && !formula.has_input(kPastKey))
    fail("key or past_key must be given");
  if (!formula.has_input(kKey)) std::ranges::copy(formula.split(inputs[0], -1, 3), inputs.begin());
  size_t count = 4;
  while (count > 1 && !formula.has_output(count - 1)) --count;
  const std::vector<ValueId> results =
      formula.apply({.op_type = "MultiHeadAttention",
                     .domain = std::string(kMicrosoftDomain),
                     .attributes = formula.attributes({"mask_filter_value", "num_heads", "scale"}),
                     .inputs = inputs},
                    count);
  for (size_t index = 0; index < count; ++index) formula.set_output(index, results[index]);
}

SARD_OPERATORS(float_formula<decoder_masked_attention>(
    "DecoderMaskedMultiHeadAttention",
    "query:T, key?:T, value?:T, mask_index?:int32, attention_bias?:T, past_key?:T, past_value?:T, "
    "past_sequence_length?:int32, beam_width?:int32, cache_indirection?:int32, bias?:T -> "
    "output:T, present_key?:T, present_value?:T, qk?:T",
    "mask_filter_value:float, num_heads:int, output_qk:int, past_present_share_buffer:int, "
    "scale:float"))

}  // namespace sard::ops::decoder_masked_attention_op

#include "ops/contrib/bert_formulas.h"

namespace sard::ops::embed_layer_normalization_op {

void embed_layer_normalization(Formula& formula) {
  constexpr int kPositionIds = 8;
  formula.set_output(2, embed_and_normalize(formula, formula.input(kPositionIds),
                                            [](ValueId read, int /*input*/) { return read; }));
}

// It does not widen halves, so that tables of them stay as they are.
SARD_OPERATORS({.name = "EmbedLayerNormalization",
                .domain = kMicrosoftDomain,
                .signature = "input_ids:int32, segment_ids?:int32, word_embedding:T, "
                             "position_embedding:T, segment_embedding?:T, gamma:T, beta:T, "
                             "mask?:int32, position_ids?:int32 -> "
                             "output:T, mask_index?:int32, embedding_sum?:T",
                .types = {{{"T", kHalfTypes | DType::kFloat32}}},
                .attributes = "epsilon:float, mask_index_type:int",
                .create = make_formula<embed_layer_normalization>})

}  // namespace sard::ops::embed_layer_normalization_op

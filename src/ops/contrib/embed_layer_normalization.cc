#include "ops/contrib/bert_formulas.h"

namespace sard::ops::embed_layer_normalization_op {

enum Input : uint8_t {
  kTokenIds,
  kSegmentIds,
  kWords,
  kPositions,
  kSegments,
  kGamma,
  kBeta,
  kMask,
  kPositionIds,
};

void embed_layer_normalization(Formula& formula) {
  SARD_REQUIRE(formula.has_input(kSegmentIds) == formula.has_input(kSegments),
               "segment_ids and segment_embedding must be given together");
  const auto look_up = [&](Input table, ValueId ids) {
    return formula.apply("Gather", {formula.input(table), ids});
  };
  const ValueId tokens = formula.input(kTokenIds);
  const ValueId positions = formula.has_input(kPositionIds) ? formula.input(kPositionIds)
                                                            : token_positions(formula, tokens);
  const ValueId words = look_up(kWords, tokens);
  ValueId sum = formula.plus(words, look_up(kPositions, positions));
  if (formula.has_input(kSegments))
    sum = formula.plus(sum, look_up(kSegments, formula.input(kSegmentIds)));
  formula.set_output(
      0, formula.apply("LayerNormalization", {sum, formula.input(kGamma), formula.input(kBeta)},
                       {{"epsilon", formula.attributes().get_float("epsilon", 1e-12F)}}));
  if (formula.has_output(1))
    formula.set_output(1, count_unmasked(formula, formula.input(kMask), tokens));
  formula.set_output(2, sum);
}

// It does not widen halves, so that tables of them stay as they are.
SARD_OPERATORS({.name = "EmbedLayerNormalization",
                .domain = kContribDomain,
                .signature = "input_ids:int32, segment_ids?:int32, word_embedding:T, "
                             "position_embedding:T, segment_embedding?:T, gamma:T, beta:T, "
                             "mask?:int32, position_ids?:int32 -> "
                             "output:T, mask_index?:int32, embedding_sum?:T",
                .types = {{{"T", kHalfTypes | DType::kFloat32}}},
                .attributes = "epsilon:float, mask_index_type:int",
                .create = make_formula<embed_layer_normalization>})

}  // namespace sard::ops::embed_layer_normalization_op

// The parts of com.microsoft's BERT operators that their quantized forms share.
#pragma once

#include "ops/contrib/formula.h"

namespace sard::ops {

// Cuts the last axis, where those of Q, K and V lie side by side, as the attribute qkv_hidden_sizes
// says or else in thirds.
std::vector<ValueId> split_projections(Formula& formula, ValueId merged);

// Each is as the inputs of Attention are, and all but the first three may be absent.
struct ProjectedInputs {
  ValueId query;  // [batch, length, hidden], with its bias
  ValueId key;
  ValueId value;
  ValueId mask = kAbsent;
  ValueId past = kAbsent;
  ValueId attention_bias = kAbsent;
};

// What Attention does after its projections: reads its attributes, and sets `output` and `present`.
void attend_projected(Formula& formula, const ProjectedInputs& inputs);

// The positions 0, 1, ... of a batch of token ids.
ValueId token_positions(Formula& formula, ValueId token_ids);

// The output mask_index of EmbedLayerNormalization. `mask` may be absent.
ValueId count_unmasked(Formula& formula, ValueId mask, ValueId token_ids);

}  // namespace sard::ops

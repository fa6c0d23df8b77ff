// The parts of com.microsoft's BERT operators that their quantized forms share.
#pragma once

#include "base/function_ref.h"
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
  ValueId past_length = kAbsent;
};

// What Attention does after its projections: reads its attributes, and sets `output` and `present`.
void attend_projected(Formula& formula, ProjectedInputs inputs);

// The first inputs of EmbedLayerNormalization.
enum class EmbedInput : uint8_t {
  kTokenIds,
  kSegmentIds,
  kWords,
  kPositions,
  kSegments,
  kGamma,
  kBeta,
  kMask,
};

// Sets `output` and `mask_index`, and returns the sum before it is normalized. `as_floats` converts
// what was read from the input with that index. Absent positions count from 0.
ValueId embed_and_normalize(Formula& formula, ValueId positions,
                            FunctionRef<ValueId(ValueId read, int input)> as_floats);

}  // namespace sard::ops

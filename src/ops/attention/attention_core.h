// The one attention behind Attention, FlexAttention, MultiHeadAttention, GroupQueryAttention and
// the fused operator. It is flash attention wherever that suffices.
#pragma once

#include <functional>
#include <limits>

#include "kernels/attention/flash_attention.h"
#include "registry/contexts.h"

namespace sard::ops {

enum class ScoreStage : uint8_t { kProduct, kCapped, kMasked, kProbabilities };

// An output of [batch, heads, queries, keys] that shows the scores at one stage.
struct ScoreOutput {
  Tensor* tensor = nullptr;
  ScoreStage stage = ScoreStage::kMasked;
  // What the masked scores show for the keys outside a query's window or sequence.
  float unseen = -std::numeric_limits<float>::infinity();
};

// As kernels::AttentionData, in any float types. The tensors' shapes do not matter, only the
// strides in the AttentionShape.
struct AttentionCall {
  const Tensor& query;
  const Tensor& key;
  const Tensor& value;
  Tensor& output;
  const Tensor* mask = nullptr;        // numbers, or bools of which false stands for minus infinity
  const uint8_t* selection = nullptr;  // for flash attention only
  const float* sinks = nullptr;
  const kernels::KeySequence* sequences = nullptr;
  const kernels::HeadFiller* fill = nullptr;
  bool wants_double = false;  // even if no operand is one
  ScoreOutput scores;
  // May replace all the masked scores, and then all the probabilities. A score that it returns as
  // minus infinity excludes its key.
  std::function<Tensor(ScoreStage, const Tensor&)> modify;
};

// Gives the shape the node's precision, and reserves the memory that `attend` then needs.
Scratch<float> plan_attention(PrepareContext& context, kernels::AttentionShape& shape);

// A sequence whose keys are the first `length` of a buffer, and end with its queries and with the
// mask's columns.
kernels::KeySequence buffered_sequence(const kernels::AttentionShape& shape, const Tensor* mask,
                                       int64_t length);

// `scratch` holds kernels::flash_attention_scratch_size() floats.
void attend(const kernels::AttentionShape& shape, const AttentionCall& call, float* scratch,
            Threads threads);

}  // namespace sard::ops

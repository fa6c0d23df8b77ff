// What the attention operators of com.microsoft share.
#pragma once

#include "kernels/attention.h"
#include "tensor/dims.h"

namespace sard::ops {

// [batch, length, hidden] as [batch, heads, length, depth].
Dims split_hidden(const Dims& shape, int64_t heads, std::string_view what);

// Requires a bias of [batch or 1, heads or 1, queries, keys or more].
void require_attention_bias(const Dims& bias, const Dims& scores);
kernels::HeadStrides attention_bias_strides(const Shape& bias);

// The attribute scale, of which 0 means the default.
float attention_scale(float scale, int64_t depth);

// The cases that the fused kernel does not cover.
struct SoftmaxOptions {
  bool has_sink = false;         // a further score that weighs no value
  const float* sinks = nullptr;  // that score for each head; null for zero
  float* shown = nullptr;        // receives [batch, heads, queries, shown_keys] scores
  int64_t shown_keys = 0;
  bool shows_weights = false;  // after the softmax instead of before
};

// As kernels::attention.
void attend(const kernels::AttentionShape& shape, const kernels::AttentionData& data,
            const SoftmaxOptions& options, float* scratch, Threads threads);

}  // namespace sard::ops

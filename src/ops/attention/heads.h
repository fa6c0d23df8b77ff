// Shapes and strides of tensors that are divided into attention heads.
#pragma once

#include "kernels/attention/flash_attention.h"
#include "registry/contexts.h"

namespace sard::ops {

// [batch, length, hidden] as [batch, heads, length, depth].
Dims split_hidden(const Dims& shape, int64_t heads, std::string_view what);

// Requires query, key and value to be [batch, heads, length, depth] shapes that fit together, and
// returns the output's.
Dims attended_dims(const Dims& query, const Dims& key, const Dims& value);

// Requires a bias of [batch or 1, heads or 1, queries, keys or more].
void require_attention_bias(const Dims& bias, const Dims& scores);

// The steps through [batch, heads, length, depth], which with `heads_last` is stored as [batch,
// length, heads, depth].
kernels::HeadStrides head_strides(const Shape& shape, bool heads_last = false);

// Up to four strides, of which the missing first ones are 0.
kernels::HeadStrides to_head_strides(const Shape& strides);

// Of a mask that broadcasts to the scores, or of none.
kernels::HeadStrides mask_strides(const Tensor* mask);

// Queries, keys or values as [batch, heads, length, depth].
struct Heads {
  Shape shape;
  kernels::HeadStrides strides = head_strides(shape);
};

// For accepted shapes, with no mask. The default scale is 1 / sqrt(depth).
kernels::AttentionShape describe_attention(const Heads& query, const Heads& key, const Heads& value,
                                           bool output_heads_last, std::optional<float> scale);

// The attribute scale. For the operators of com.microsoft, 0 means the default.
std::optional<float> read_scale(const NodeInfo& node);

// The attribute softmax_precision, which must name a float type.
DType read_softmax_precision(const Attributes& attributes, DType fallback);

}  // namespace sard::ops

// Attention one head and one stage at a time, for what the fused kernel does not cover.
#pragma once

#include <cmath>
#include <span>

#include "kernels/activation.h"
#include "kernels/attention.h"
#include "registry/contexts.h"

namespace sard::ops {

// Requires query, key and value to be [batch, heads, length, depth] shapes that fit together, and
// returns the output's.
Dims attended_dims(const Dims& query, const Dims& key, const Dims& value);

// The steps through such a tensor, which with `heads_last` is stored as [batch, length, heads,
// depth].
kernels::HeadStrides head_strides(const Shape& shape, bool heads_last = false);

template <class T>
AxisList<T> permuted(const AxisList<T>& axes, const Shape& perm) {
  AxisList<T> result;
  for (const int64_t axis : perm) result.push_back(axes[axis]);
  return result;
}

// Up to four strides, of which the missing first ones are 0.
kernels::HeadStrides to_head_strides(const Shape& strides);

// For dense tensors of accepted shapes, with no mask and the default scale.
kernels::AttentionShape describe_attention(const Shape& query, const Shape& key,
                                           const Shape& value);

// The attribute softmax_precision, which must name a float type.
DType read_softmax_precision(const Attributes& attributes, DType fallback);

// Below, T is float or double, `head` counts query heads through the batch, and `scores` is that
// head's dense matrix of queries by keys.
template <class T>
void score_head(const kernels::AttentionShape& shape, int64_t head, const T* query, const T* key,
                T scale, T* scores);

template <class T>
void softmax_in_place(T* scores, int64_t rows, int64_t columns);

template <class T>
void weigh_values(const kernels::AttentionShape& shape, int64_t head, const T* scores,
                  const T* value, T* output);

// score = cap * tanh(score / cap)
template <class T>
void cap_scores(std::span<T> scores, T cap) {
  for (T& score : scores) score /= cap;
  if constexpr (std::is_same_v<T, float>) {
    kernels::activate({kernels::Activation::Kind::kTanh}, scores.data(), scores.data(),
                      std::ssize(scores));
  } else {
    for (T& score : scores) score = std::tanh(score);
  }
  for (T& score : scores) score *= cap;
}

}  // namespace sard::ops

#include "kernels/attention.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/gemm.h"

#define SARD_KERNEL_FILE "kernels/attention.cc"
#include "kernels/simd.h"

#include "kernels/simd_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kQueryBlock = 24;
constexpr int64_t kScoreAlignment = 16;

// Where a worker's pieces of scratch memory lie, in floats.
struct AttentionLayout {
  explicit AttentionLayout(const AttentionShape& shape)
      // With so few queries, reading keys and values where they are costs less than packing them.
      : packs(shape.queries > 2 || shape.key.column != 1 || shape.value.column != 1),
        score_stride(round_up(shape.keys, kScoreAlignment)),
        keys(checked_mul(std::min(shape.queries, kQueryBlock), score_stride)),
        values(checked_add(
            keys, packs ? round_up(packed_size(shape.depth, shape.keys), kScoreAlignment) : 0)),
        size(checked_add(
            values,
            packs ? round_up(packed_size(shape.keys, shape.value_depth), kScoreAlignment) : 0)) {}

  bool packs;
  int64_t score_stride;
  int64_t keys;
  int64_t values;
  int64_t size;
};

// Turns a row of raw scores, padded to whole vectors, into unnormalized weights and returns their
// sum.
float exponentiate(float* scores, int64_t keys, int64_t visible, float scale, const float* mask,
                   int64_t mask_step) {
  const FloatVector hidden = hn::Set(kFloats, -std::numeric_limits<float>::infinity());
  const FloatVector factor = hn::Set(kFloats, scale);
  const FloatVector shared_mask = hn::Set(kFloats, mask != nullptr && visible > 0 ? mask[0] : 0.0F);
  const bool has_row_mask = mask != nullptr && mask_step != 0;
  FloatVector largest = hidden;
  int64_t key = 0;
  for (; key + kLanes <= visible; key += kLanes) {
    const FloatVector score =
        hn::MulAdd(hn::Load(kFloats, scores + key), factor,
                   has_row_mask ? hn::LoadU(kFloats, mask + key) : shared_mask);
    hn::Store(score, kFloats, scores + key);
    largest = hn::Max(largest, score);
  }
  if (key < visible) {
    const FloatVector raw =
        hn::MulAdd(load_first(scores + key, visible - key), factor,
                   has_row_mask ? load_first(mask + key, visible - key) : shared_mask);
    const FloatVector score = hn::IfThenElse(hn::FirstN(kFloats, visible - key), raw, hidden);
    hn::Store(score, kFloats, scores + key);
    largest = hn::Max(largest, score);
  }
  largest = hn::MaxOfLanes(kFloats, largest);
  FloatVector sum = hn::Zero(kFloats);
  for (key = 0; key < visible; key += kLanes) {
    const FloatVector weight = vector_exp(hn::Sub(hn::Load(kFloats, scores + key), largest));
    hn::Store(weight, kFloats, scores + key);
    sum = hn::Add(sum, weight);
  }
  for (; key < keys; key += kLanes) hn::Store(hn::Zero(kFloats), kFloats, scores + key);
  return hn::GetLane(hn::SumOfLanes(kFloats, sum));
}

void scale_row(float* row, int64_t count, float factor) {
  int64_t index = 0;
  for (; index + kLanes <= count; index += kLanes) {
    hn::StoreU(hn::Mul(hn::LoadU(kFloats, row + index), hn::Set(kFloats, factor)), kFloats,
               row + index);
  }
  for (; index < count; ++index) row[index] *= factor;
}

float dot_product(const float* left, const float* right, int64_t count) {
  FloatVector sum = hn::Zero(kFloats);
  int64_t index = 0;
  for (; index + kLanes <= count; index += kLanes) {
    sum = hn::MulAdd(hn::LoadU(kFloats, left + index), hn::LoadU(kFloats, right + index), sum);
  }
  if (index < count)
    sum = hn::MulAdd(load_first(left + index, count - index),
                     load_first(right + index, count - index), sum);
  return hn::GetLane(hn::SumOfLanes(kFloats, sum));
}

void add_scaled_row(float* sums, const float* row, int64_t count, float factor) {
  int64_t index = 0;
  for (; index + kLanes <= count; index += kLanes) {
    hn::StoreU(hn::MulAdd(hn::LoadU(kFloats, row + index), hn::Set(kFloats, factor),
                          hn::LoadU(kFloats, sums + index)),
               kFloats, sums + index);
  }
  for (; index < count; ++index) sums[index] += row[index] * factor;
}

class AttentionHead {
 public:
  AttentionHead(const AttentionShape& shape, const AttentionLayout& layout,
                const AttentionData& data, int64_t batch, int64_t head, float* scratch)
      : shape_(shape), layout_(layout), scores_(scratch) {
    const auto offset = [&](const HeadStrides& strides, int64_t index) {
      return batch * strides.batch + index * strides.head;
    };
    data_ = {data.query + offset(shape.query, head),
             data.key + offset(shape.key, head / shape.group),
             data.value + offset(shape.value, head / shape.group),
             data.mask != nullptr ? data.mask + offset(shape.mask, head) : nullptr,
             data.output + offset(shape.output, head)};
    if (!layout.packs) return;
    keys_ = pack_panels({data_.key, shape.depth, shape.keys, shape.key.column, shape.key.row},
                        scratch + layout.keys);
    values_ = pack_panels(
        {data_.value, shape.keys, shape.value_depth, shape.value.row, shape.value.column},
        scratch + layout.values);
  }

  void attend(int64_t first, int64_t rows) const {
    score(first, rows);
    float sums[kQueryBlock];
    for (int64_t row = 0; row < rows; ++row) {
      float* scores = scores_ + row * layout_.score_stride;
      const float* mask =
          data_.mask != nullptr ? data_.mask + (first + row) * shape_.mask.row : nullptr;
      sums[row] = exponentiate(scores, shape_.keys, visible_keys(first + row), shape_.scale, mask,
                               shape_.mask.column);
      if (!(sums[row] > 0) && shape_.zeroes_nan_rows) {
        std::fill_n(scores, shape_.keys, 0.0F);
        sums[row] = 1;
      }
    }
    float* output = data_.output + first * shape_.output.row;
    weigh_values(rows, output);
    for (int64_t row = 0; row < rows && shape_.keys > 0; ++row) {
      scale_row(output + row * shape_.output.row, shape_.value_depth, 1 / sums[row]);
    }
  }

 private:
  int64_t visible_keys(int64_t query) const {
    if (!shape_.causal_offset) return shape_.keys;
    return std::clamp<int64_t>(query + *shape_.causal_offset + 1, 0, shape_.keys);
  }

  void score(int64_t first, int64_t rows) const {
    const float* query = data_.query + first * shape_.query.row;
    const int64_t keys = visible_keys(first + rows - 1);
    if (layout_.packs) {
      kernels::gemm(query, shape_.query.row, rows, {keys_.data, keys_.depth, keys}, scores_,
                    layout_.score_stride);
      return;
    }
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t key = 0; key < keys; ++key) {
        scores_[row * layout_.score_stride + key] = dot_product(
            query + row * shape_.query.row, data_.key + key * shape_.key.row, shape_.depth);
      }
    }
  }

  void weigh_values(int64_t rows, float* output) const {
    if (layout_.packs) {
      kernels::gemm(scores_, layout_.score_stride, rows, values_, output, shape_.output.row);
      return;
    }
    for (int64_t row = 0; row < rows; ++row, output += shape_.output.row) {
      std::fill_n(output, shape_.value_depth, 0.0F);
      for (int64_t key = 0; key < shape_.keys; ++key) {
        add_scaled_row(output, data_.value + key * shape_.value.row, shape_.value_depth,
                       scores_[row * layout_.score_stride + key]);
      }
    }
  }

  const AttentionShape& shape_;
  const AttentionLayout& layout_;
  AttentionData data_{};
  float* scores_;
  Panels keys_;
  Panels values_;
};

}  // namespace

int64_t attention_scratch_size(const AttentionShape& shape, Threads threads) {
  return checked_mul(AttentionLayout(shape).size, threads.count());
}

void attention(const AttentionShape& shape, const AttentionData& data, float* scratch,
               Threads threads) {
  const int64_t heads = shape.batches * shape.heads;
  const int64_t blocks = ceil_div(shape.queries, kQueryBlock);
  if (heads == 0 || blocks == 0) return;
  const AttentionLayout layout(shape);
  const double work =
      static_cast<double>(heads * shape.queries) * static_cast<double>(shape.keys * shape.depth);
  if (work < kStreamingGrain) threads = Threads();
  // Each part of a head packs its keys again, so heads are split only when there are too few.
  const int64_t parts =
      threads.count() == 1 ? 1 : std::min(blocks, ceil_div(int64_t{2} * threads.count(), heads));
  threads.for_each(heads * parts, [&](int64_t task, int worker) HWY_ATTR {
    const int64_t index = task / parts;
    const AttentionHead head(shape, layout, data, index / shape.heads, index % shape.heads,
                             scratch + worker * layout.size);
    for (int64_t block = task % parts; block < blocks; block += parts) {
      head.attend(block * kQueryBlock, std::min(kQueryBlock, shape.queries - block * kQueryBlock));
    }
  });
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

int64_t attention_scratch_size(const AttentionShape& shape, Threads threads) {
  return SARD_DISPATCH(attention_scratch_size)(shape, threads);
}

void attention(const AttentionShape& shape, const AttentionData& data, float* scratch,
               Threads threads) {
  SARD_DISPATCH(attention)(shape, data, scratch, threads);
}

}  // namespace sard::kernels
#endif

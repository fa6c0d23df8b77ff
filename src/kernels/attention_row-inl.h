// Attention for a few queries, as in decoding. Keys and values must have adjacent columns.
#if defined(SARD_KERNELS_ATTENTION_ROW_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_ATTENTION_ROW_INL_H
#undef SARD_KERNELS_ATTENTION_ROW_INL_H
#else
#define SARD_KERNELS_ATTENTION_ROW_INL_H
#endif

#include "kernels/attention_head-inl.h"
#include "kernels/unroll.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

// The dot products with kCount keys, each spread over kLanes / kCount neighbouring lanes.
template <int kCount>
HWY_INLINE FloatVector dot_products(const float* query, const float* key, int64_t stride,
                                    int64_t depth) {
  FloatVector sums[kCount];
  SARD_UNROLL
  for (int index = 0; index < kCount; ++index) sums[index] = splat(0);
  const auto add = [&](int64_t column, int64_t available) HWY_ATTR {
    const FloatVector factor = load_up_to(query + column, available);
    const float* terms = key + column;
    SARD_UNROLL
    for (int index = 0; index < kCount; ++index, terms += stride)
      sums[index] = hn::MulAdd(factor, load_up_to(terms, available), sums[index]);
  };
  int64_t column = 0;
  for (; column + kLanes <= depth; column += kLanes) add(column, kLanes);
  if (column < depth) add(column, depth - column);
#if HWY_TARGET != HWY_SCALAR
  // The array is a circular queue: two vectors leave it, and their neighbouring lanes' sums join
  // it.
  SARD_UNROLL
  for (int index = 0; index + 1 < kCount; ++index) {
    const FloatVector low = sums[2 * index % kCount];
    const FloatVector high = sums[(2 * index + 1) % kCount];
    sums[index] = hn::Add(hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low));
  }
#endif
  return sums[kCount > 1 ? kCount - 2 : 0];
}

template <int kVectors>
HWY_INLINE void add_weighted_columns(const float* weights, int64_t keys, const float* value,
                                     int64_t stride, float* output, int64_t available) {
  FloatVector sums[kVectors];
  SARD_UNROLL
  for (int vector = 0; vector < kVectors; ++vector)
    sums[vector] = load_up_to(output + vector * kLanes, available);
  for (int64_t key = 0; key < keys; ++key, value += stride) {
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      sums[vector] = hn::MulAdd(splat(weights[key]), load_up_to(value + vector * kLanes, available),
                                sums[vector]);
    }
  }
  SARD_UNROLL
  for (int vector = 0; vector < kVectors; ++vector)
    store_up_to(sums[vector], output + vector * kLanes, available);
}

// One query of one head.
class AttentionRow {
 public:
  AttentionRow() = default;
  // `scores` has room for all the keys.
  AttentionRow(const AttentionHead& head, int64_t row, float* scores)
      : shape_(&head.shape), data_(head.data), range_(head.ranges[row]), scores_(scores) {
    data_.query += row * shape_->query.row;
    data_.output += row * shape_->output.row;
    if (range_.is_masked) data_.mask += row * shape_->mask.row;
  }

  HWY_FLATTEN void score(int64_t begin, int64_t end) const {
    const int64_t stride = shape_->key.row;
    int64_t key = std::max(begin, range_.begin);
    for (end = std::min(end, range_.end); key + kLanes <= end; key += kLanes) {
      const FloatVector products =
          dot_products<kLanes>(data_.query, data_.key + key * stride, stride, shape_->depth);
      hn::StoreU(hn::Mul(products, splat(shape_->scale)), kFloats, scores_ + key);
    }
    for (; key < end; ++key) {
      scores_[key] = shape_->scale * sum_of_lanes(dot_products<1>(
                                         data_.query, data_.key + key * stride, 0, shape_->depth));
    }
  }

  // Turns the scores into weights, and clears the output.
  HWY_FLATTEN void exponentiate() {
    float* scores = scores_ + range_.begin;
    const int64_t keys = range_.end - range_.begin;
    if (shape_->cap > 0) cap_scores(scores, keys, shape_->cap);
    for (int64_t key = 0; range_.is_masked && key < keys; key += kLanes) {
      const FloatVector terms = shape_->mask.column == 0
                                    ? splat(*data_.mask)
                                    : load_up_to(data_.mask + range_.begin + key, keys - key);
      store_up_to(hn::Add(load_up_to(scores + key, keys - key), terms), scores + key, keys - key);
    }
    map_floats(scores, scores, keys,
               [largest = largest_float(scores, keys)](FloatVector score)
                   HWY_ATTR { return vector_exp(hn::Sub(score, largest)); });
    total_ = static_cast<float>(sum_floats(scores, keys, [](FloatVector x) HWY_ATTR { return x; }));
    std::fill_n(data_.output, shape_->value_depth, 0.0F);
  }

  HWY_FLATTEN void weigh_values(int64_t begin, int64_t end) const {
    begin = std::max(begin, range_.begin);
    const int64_t keys = std::min(end, range_.end) - begin;
    const int64_t stride = shape_->value.row;
    int64_t column = 0;
    const auto add = [&]<int kVectors>(int64_t available) HWY_ATTR {
      add_weighted_columns<kVectors>(scores_ + begin, keys, data_.value + begin * stride + column,
                                     stride, data_.output + column, available);
      column += kVectors * kLanes;
    };
    for (int64_t rest = 0; keys > 0 && (rest = shape_->value_depth - column) > 0;) {
      if (rest >= 8 * kLanes) {
        add.template operator()<8>(kLanes);
      } else if (rest >= 4 * kLanes) {
        add.template operator()<4>(kLanes);
      } else if (rest >= 2 * kLanes) {
        add.template operator()<2>(kLanes);
      } else {
        add.template operator()<1>(rest);
      }
    }
  }

  void normalize() const {
    map_floats(data_.output, data_.output, shape_->value_depth, Normalizer(*shape_, splat(total_)));
  }

 private:
  const AttentionShape* shape_ = nullptr;
  AttentionData data_{};
  KeyRange range_{};
  float* scores_ = nullptr;
  float total_ = 0;  // of the weights
};

// The rows share their keys and values, and take turns at each run of them while it is in the
// cache.
inline void attend_rows(std::span<AttentionRow> rows, int64_t keys) {
  constexpr int64_t kRun = 32;
  for (int64_t key = 0; key < keys; key += kRun) {
    for (const AttentionRow& row : rows) row.score(key, key + kRun);
  }
  for (AttentionRow& row : rows) row.exponentiate();
  for (int64_t key = 0; key < keys; key += kRun) {
    for (const AttentionRow& row : rows) row.weigh_values(key, key + kRun);
  }
  for (const AttentionRow& row : rows) row.normalize();
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

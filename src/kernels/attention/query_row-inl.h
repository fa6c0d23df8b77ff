// Attention one query at a time: for a few queries, as in decoding, and for those whose result in a
// block is not finite. It takes no shortcut, so NaN and infinity come out as the masking defines.
//
// Keys and values must have adjacent columns.
#if defined(SARD_KERNELS_ATTENTION_QUERY_ROW_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_ATTENTION_QUERY_ROW_INL_H
#undef SARD_KERNELS_ATTENTION_QUERY_ROW_INL_H
#else
#define SARD_KERNELS_ATTENTION_QUERY_ROW_INL_H
#endif

#include "kernels/attention/key_range-inl.h"
#include "kernels/gemm/float_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

// Halves come only in whole vectors.
template <class T>
HWY_INLINE FloatVector load_cached(const T* source, int64_t available) {
  // The cache comes from far away, and each line is read once.
  __builtin_prefetch(reinterpret_cast<const char*>(source) + 4096, 0, 2);
  if constexpr (std::is_same_v<T, float>) {
    return load_up_to(source, available);
  } else {
    return load_weights(source);
  }
}

// The dot products with kCount keys, each spread over kLanes / kCount neighbouring lanes.
template <int kCount, class T>
HWY_INLINE FloatVector dot_products(const float* query, const T* key, int64_t stride,
                                    int64_t depth) {
  FloatVector sums[kCount];
  SARD_UNROLL
  for (int index = 0; index < kCount; ++index) sums[index] = splat(0);
  const auto add = [&](int64_t column, int64_t available) HWY_ATTR {
    const FloatVector factor = load_up_to(query + column, available);
    const T* terms = key + column;
    SARD_UNROLL
    for (int index = 0; index < kCount; ++index, terms += stride)
      sums[index] = hn::MulAdd(factor, load_cached(terms, available), sums[index]);
  };
  int64_t column = 0;
  for (; column + kLanes <= depth; column += kLanes) add(column, kLanes);
  if (column < depth) add(column, depth - column);
  return sums_of_lanes(sums);
}

template <int kVectors, class T>
HWY_INLINE void add_weighted_columns(const float* weights, int64_t keys, const T* value,
                                     int64_t stride, float* output, int64_t available) {
  FloatVector sums[kVectors];
  SARD_UNROLL
  for (int vector = 0; vector < kVectors; ++vector) sums[vector] = splat(0);
  for (int64_t key = 0; key < keys; ++key, value += stride) {
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      sums[vector] = hn::MulAdd(splat(weights[key]),
                                load_cached(value + vector * kLanes, available), sums[vector]);
    }
  }
  SARD_UNROLL
  for (int vector = 0; vector < kVectors; ++vector, output += kLanes)
    store_up_to(hn::Add(load_up_to(output, available), sums[vector]), output, available);
}

// One query of one head.
class QueryRow {
 public:
  // `scores` has room for all the keys and a sink.
  QueryRow(const AttentionHead& head, int64_t query, float* scores)
      : head_(head),
        query_(query),
        range_(head.ranges[query].needs_proof ? head.whole_range(query) : head.ranges[query]),
        scores_(scores),
        output_(head.data.output + query * head.shape->output.row) {}

  template <class T>
  HWY_FLATTEN void score(int64_t begin, int64_t end) const {
    const auto* keys = reinterpret_cast<const T*>(head_.data.key);
    const AttentionShape& shape = *head_.shape;
    const float* query = head_.data.query + query_ * shape.query.row;
    const int64_t stride = shape.key.row;
    const auto scale = static_cast<float>(shape.scale);
    int64_t key = std::max(begin, range_.begin);
    for (end = std::min(end, range_.end); key + kLanes <= end; key += kLanes) {
      const FloatVector products =
          dot_products<kLanes>(query, keys + key * stride, stride, shape.depth);
      hn::StoreU(hn::Mul(products, splat(scale)), kFloats, scores_ + key);
    }
    for (; key < end; ++key) {
      scores_[key] =
          scale * sum_of_lanes(dot_products<1>(query, keys + key * stride, 0, shape.depth));
    }
  }

  // Turns the scores into weights, and clears the output.
  HWY_FLATTEN void softmax() const {
    const AttentionShape& shape = *head_.shape;
    std::fill_n(output_, shape.value_depth, 0.0F);
    float* scores = scores_ + range_.begin;
    int64_t keys = range_.end - range_.begin;
    if (keys == 0) return;
    if (shape.cap > 0) cap_scores(scores, keys, shape.cap);
    if (range_.selects) select_scores(head_, query_, range_.begin, keys, scores, 1);
    for (int64_t key = 0; range_.is_masked && key < keys; key += kLanes) {
      const float* mask = mask_of(range_.begin + key);
      const FloatVector terms =
          shape.mask.column == 0 ? splat(*mask) : load_up_to(mask, keys - key);
      FloatVector score = load_up_to(scores + key, keys - key);
      if (excludes()) score = hn::IfThenZeroElse(hn::Eq(terms, splat(kMinusInfinity)), score);
      store_up_to(hn::Add(score, terms), scores + key, keys - key);
    }
    if (head_.data.sinks != nullptr) scores[keys++] = *head_.data.sinks;
    softmax_rows(scores, scores, 1, keys);
    if (shape.masking == Masking::kAddsAndZeroesNan && std::isnan(*scores))
      std::fill_n(scores, keys, 0.0F);
  }

  template <class T>
  HWY_FLATTEN void weigh_values(int64_t begin, int64_t end) const {
    begin = std::max(begin, range_.begin);
    const int64_t keys = std::min(end, range_.end) - begin;
    const int64_t stride = head_.shape->value.row;
    int64_t column = 0;
    const auto add = [&]<int kVectors>(int64_t available) HWY_ATTR {
      add_weighted_columns<kVectors>(
          scores_ + begin, keys,
          reinterpret_cast<const T*>(head_.data.value) + begin * stride + column, stride,
          output_ + column, available);
      column += kVectors * kLanes;
    };
    for (int64_t rest = 0; keys > 0 && (rest = head_.shape->value_depth - column) > 0;) {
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

  // A weight of zero does not silence NaN or infinity, so excluded values must then stay unread.
  template <class T>
  void drop_excluded_values() const {
    const int64_t depth = head_.shape->value_depth;
    if (!excludes() || !range_.is_masked || std::isfinite(largest_magnitude(output_, 0, 1, depth)))
      return;
    std::fill_n(output_, depth, 0.0F);
    for (int64_t key = range_.begin; key < range_.end; ++key) {
      if (*mask_of(key) != kMinusInfinity) weigh_values<T>(key, key + 1);
    }
  }

 private:
  bool excludes() const { return head_.shape->masking == Masking::kExcludes; }
  const float* mask_of(int64_t key) const {
    return head_.data.mask + query_ * head_.shape->mask.row + key * head_.shape->mask.column;
  }

  AttentionHead head_;
  int64_t query_;
  KeyRange range_;
  float* scores_;
  float* output_;
};

// The rows share their keys and values, and take turns at each run of them while it is in the
// cache. A run is summed on its own, so its length must not depend on how many rows a thread has.
template <class T>
HWY_NOINLINE void attend_rows_of(std::span<const QueryRow> rows, const AttentionHead& head) {
  const int64_t run = head.shape->group * head.shape->queries == 1 ? 256 : 32;
  const int64_t keys = head.sequence.keys;
  for (int64_t key = 0; key < keys; key += run) {
    for (const QueryRow& row : rows) row.score<T>(key, key + run);
  }
  for (const QueryRow& row : rows) row.softmax();
  for (int64_t key = 0; key < keys; key += run) {
    for (const QueryRow& row : rows) row.weigh_values<T>(key, key + run);
  }
  for (const QueryRow& row : rows) row.drop_excluded_values<T>();
}

inline void attend_rows(std::span<const QueryRow> rows, const AttentionHead& head) {
  if (head.shape->has_half_cache) return attend_rows_of<hwy::float16_t>(rows, head);
  attend_rows_of<float>(rows, head);
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// Attention for one query, as in decoding. Keys and values must have adjacent columns.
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
HWY_INLINE void weigh_columns(const float* weights, int64_t keys, const float* value,
                              int64_t stride, const Normalizer& normalize, float* output,
                              int64_t available) {
  FloatVector sums[kVectors];
  SARD_UNROLL
  for (int vector = 0; vector < kVectors; ++vector) sums[vector] = splat(0);
  for (int64_t key = 0; key < keys; ++key, value += stride) {
    SARD_UNROLL
    for (int vector = 0; vector < kVectors; ++vector) {
      sums[vector] = hn::MulAdd(splat(weights[key]), load_up_to(value + vector * kLanes, available),
                                sums[vector]);
    }
  }
  SARD_UNROLL
  for (int vector = 0; vector < kVectors; ++vector)
    store_up_to(normalize(sums[vector]), output + vector * kLanes, available);
}

// `scores` has room for all the keys.
HWY_FLATTEN inline void attend_row(const AttentionHead& head, int64_t row, float* scores) {
  const AttentionShape& shape = head.shape;
  const KeyRange& range = head.ranges[row];
  const int64_t keys = range.end - range.begin;
  const float* query = head.data.query + row * shape.query.row;
  const float* key = head.data.key + range.begin * shape.key.row;
  int64_t index = 0;
  for (; index + kLanes <= keys; index += kLanes, key += kLanes * shape.key.row) {
    hn::StoreU(
        hn::Mul(dot_products<kLanes>(query, key, shape.key.row, shape.depth), splat(shape.scale)),
        kFloats, scores + index);
  }
  for (; index < keys; ++index, key += shape.key.row)
    scores[index] = sum_of_lanes(dot_products<1>(query, key, 0, shape.depth)) * shape.scale;
  if (shape.cap > 0) cap_scores(scores, keys, shape.cap);
  if (range.is_masked) {
    const float* mask = head.data.mask + row * shape.mask.row + range.begin * shape.mask.column;
    for (index = 0; index < keys; index += kLanes) {
      const FloatVector terms =
          shape.mask.column == 0 ? splat(*mask) : load_up_to(mask + index, keys - index);
      store_up_to(hn::Add(load_up_to(scores + index, keys - index), terms), scores + index,
                  keys - index);
    }
  }
  map_floats(scores, scores, keys,
             [largest = largest_float(scores, keys)](FloatVector score)
                 HWY_ATTR { return vector_exp(hn::Sub(score, largest)); });
  const double total = sum_floats(scores, keys, [](FloatVector x) HWY_ATTR { return x; });
  const Normalizer normalize(shape, splat(static_cast<float>(total)));

  const float* value = head.data.value + range.begin * shape.value.row;
  float* output = head.data.output + row * shape.output.row;
  int64_t column = 0;
  const auto weigh = [&]<int kVectors>() HWY_ATTR {
    for (; column + kVectors * kLanes <= shape.value_depth; column += kVectors * kLanes) {
      weigh_columns<kVectors>(scores, keys, value + column, shape.value.row, normalize,
                              output + column, kLanes);
    }
  };
  weigh.template operator()<8>();
  weigh.template operator()<4>();
  weigh.template operator()<2>();
  for (; column < shape.value_depth; column += kLanes) {
    weigh_columns<1>(scores, keys, value + column, shape.value.row, normalize, output + column,
                     shape.value_depth - column);
  }
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

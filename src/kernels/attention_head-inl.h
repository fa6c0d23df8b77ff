// One head's share of an attention, and which keys its queries can see.
#if defined(SARD_KERNELS_ATTENTION_HEAD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_ATTENTION_HEAD_INL_H
#undef SARD_KERNELS_ATTENTION_HEAD_INL_H
#else
#define SARD_KERNELS_ATTENTION_HEAD_INL_H
#endif

#include "kernels/attention.h"
#include "kernels/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

inline constexpr float kMinusInfinity = -std::numeric_limits<float>::infinity();

// A query gives no weight to the keys outside [begin, end).
struct KeyRange {
  int64_t begin;
  int64_t end;
  bool is_masked;  // whether the mask adds anything to the scores inside
};

struct AttentionHead {
  const AttentionShape& shape;
  AttentionData data;      // at the head's first rows
  const KeyRange* ranges;  // for each query
};

// Exporters hide keys with minus infinity or the lowest float, so causal, windowed and padding
// masks are all recognized by their values.
inline KeyRange find_key_range(const AttentionShape& shape, int64_t query, const float* mask) {
  constexpr float kHidden = -1e30F;
  KeyRange whole = {0, shape.keys, mask != nullptr};
  if (shape.causal_offset)
    whole.end = std::clamp<int64_t>(query + *shape.causal_offset + 1, 0, shape.keys);
  if (shape.window_offset)
    whole.begin = std::clamp<int64_t>(query + *shape.window_offset, 0, whole.end);
  if (mask == nullptr || shape.mask.column == 0) return whole;
  const auto all_hidden = [&](int64_t key) HWY_ATTR {
    return hn::AllTrue(kFloats, hn::Le(hn::LoadU(kFloats, mask + key), splat(kHidden)));
  };
  auto [begin, end, is_masked] = whole;
  while (end - begin >= kLanes && all_hidden(end - kLanes)) end -= kLanes;
  while (end > begin && mask[end - 1] <= kHidden) --end;
  // Keys that are all hidden alike share the weight.
  if (begin == end) return whole;
  while (end - begin >= kLanes && all_hidden(begin)) begin += kLanes;
  while (mask[begin] <= kHidden) ++begin;
  is_masked = false;
  for (int64_t key = begin; key < end && !is_masked; key += kLanes)
    is_masked = !hn::AllTrue(kFloats, hn::Eq(load_up_to(mask + key, end - key), splat(0)));
  return {begin, end, is_masked};
}

inline void cap_scores(float* scores, int64_t count, float cap) {
  map_floats(scores, scores, count,
             [limit = splat(cap), inverse = splat(1 / cap)](FloatVector score)
                 HWY_ATTR { return hn::Mul(limit, vector_tanh(hn::Mul(score, inverse))); });
}

// Divides weighted sums of values by the sums of their weights.
class Normalizer {
 public:
  HWY_INLINE Normalizer(const AttentionShape& shape, FloatVector totals)
      : factors_(hn::Div(splat(1), totals)),
        totals_(totals),
        zeroes_(shape.zeroes_nan_rows || shape.keys == 0) {}

  HWY_INLINE FloatVector operator()(FloatVector sums) const {
    const FloatVector result = hn::Mul(sums, factors_);
    return zeroes_ ? hn::IfThenElseZero(hn::Gt(totals_, splat(0)), result) : result;
  }

 private:
  FloatVector factors_;
  FloatVector totals_;
  bool zeroes_;
};

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

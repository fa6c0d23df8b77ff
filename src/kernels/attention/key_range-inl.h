// Which keys a query visits. Exporters hide keys with minus infinity or a very negative number, so
// causal, windowed and padding masks are all recognized by their values.
#if defined(SARD_KERNELS_ATTENTION_KEY_RANGE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_ATTENTION_KEY_RANGE_INL_H
#undef SARD_KERNELS_ATTENTION_KEY_RANGE_INL_H
#else
#define SARD_KERNELS_ATTENTION_KEY_RANGE_INL_H
#endif

#include "kernels/attention/flash_attention.h"
#include "kernels/simd/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

inline constexpr float kMinusInfinity = -std::numeric_limits<float>::infinity();

struct KeyRange {
  int64_t begin;
  int64_t end;
  bool is_masked;  // whether the mask adds anything to the scores inside
  bool selects;    // whether it replaces any of them
  // Whether keys outside are terms all the same, which must be shown to weigh exactly nothing.
  bool needs_proof = false;
  float ceiling = kMinusInfinity;  // the largest mask of those keys
};

// Of a matrix; NaN if it holds one, since NaN's bits are above infinity's.
HWY_INLINE float largest_magnitude(const float* data, int64_t stride, int64_t rows,
                                   int64_t columns) {
  const hn::RebindToSigned<FloatTag> ints;
  const auto larger = [=](FloatVector a, FloatVector b) HWY_ATTR {
    return hn::BitCast(kFloats, hn::Max(hn::BitCast(ints, a), hn::BitCast(ints, b)));
  };
  const auto magnitude = [](FloatVector x) HWY_ATTR { return hn::Abs(x); };
  if (stride == columns) columns *= std::exchange(rows, 1);
  FloatVector largest = splat(0);
  for (; rows > 0; --rows, data += stride)
    largest = larger(largest, fold_floats(data, columns, splat(0), magnitude, larger));
  return hn::GetLane(hn::BitCast(kFloats, hn::MaxOfLanes(ints, hn::BitCast(ints, largest))));
}

// One head's share of an attention.
struct AttentionHead {
  const AttentionShape* shape;
  AttentionData data;  // at the head's first rows
  int64_t batch;
  int64_t index;
  KeySequence sequence;
  KeyRange* ranges;  // for each query

  KeyRange whole_range(int64_t query) const {
    const auto [begin, end] = shape->window.span(sequence, query);
    return {begin, end, data.mask != nullptr, data.selection != nullptr};
  }

  // Without the keys at either end that are no terms, and, if `speculates`, without those that are
  // likely to weigh nothing.
  KeyRange trimmed_range(int64_t query, bool speculates) const {
    constexpr float kVeryNegative = -9000;  // BERT's -10000, with room for rounding and a bias
    const KeyRange whole = whole_range(query);
    if (data.mask == nullptr || whole.begin == whole.end) return whole;
    const bool excludes = shape->masking == Masking::kExcludes;
    const float* mask = data.mask + query * shape->mask.row;
    if (shape->mask.column == 0) return excludes && *mask == kMinusInfinity ? KeyRange{} : whole;
    KeyRange range = whole;
    if (speculates || excludes) trim(range, mask, speculates ? kVeryNegative : kMinusInfinity);
    range.needs_proof = range.end - range.begin < whole.end - whole.begin &&
                        (!excludes || range.ceiling > kMinusInfinity);
    // Keys that are all hidden alike share the weight.
    if (range.begin == range.end) return range.needs_proof ? whole : range;
    range.is_masked = mask[range.begin] != 0 ||
                      largest_magnitude(mask + range.begin, 0, 1, range.end - range.begin) != 0;
    if (range.selects && shape->selection.column != 0) {
      range.selects = std::memchr(data.selection + query * shape->selection.row + range.begin, 0,
                                  range.end - range.begin) != nullptr;
    }
    return range;
  }

 private:
  static HWY_INLINE void trim(KeyRange& range, const float* mask, float threshold) {
    FloatVector ceiling = splat(kMinusInfinity);
    const auto hides = [&](FloatVector terms) HWY_ATTR {
      const bool all = hn::AllTrue(kFloats, hn::Le(terms, splat(threshold)));
      if (all) ceiling = hn::Max(ceiling, terms);
      return all;
    };
    int64_t begin = range.begin;
    int64_t end = range.end;
    while (end - begin >= kLanes && hides(hn::LoadU(kFloats, mask + end - kLanes))) end -= kLanes;
    while (end > begin && hides(splat(mask[end - 1]))) --end;
    while (end - begin >= kLanes && hides(hn::LoadU(kFloats, mask + begin))) begin += kLanes;
    while (end > begin && hides(splat(mask[begin]))) ++begin;
    range.begin = begin;
    range.end = end;
    range.ceiling = hn::GetLane(hn::MaxOfLanes(kFloats, ceiling));
  }
};

// The largest magnitude in the keys that any query skips on speculation, or NaN unless all their
// values are finite.
inline float bound_skipped_keys(const AttentionHead& head) {
  const AttentionShape& shape = *head.shape;
  KeySpan kept = {0, head.sequence.keys};
  for (const KeyRange& range : std::span(head.ranges, shape.queries)) {
    if (range.needs_proof)
      kept = {std::max(kept.begin, range.begin), std::min(kept.end, range.end)};
  }
  float bound = 0;
  for (const auto [begin, end] :
       {KeySpan{0, kept.begin}, {std::max(kept.begin, kept.end), head.sequence.keys}}) {
    if (begin == end) continue;
    const float key = largest_magnitude(head.data.key + begin * shape.key.row, shape.key.row,
                                        end - begin, shape.depth);
    const float value = largest_magnitude(head.data.value + begin * shape.value.row,
                                          shape.value.row, end - begin, shape.value_depth);
    if (!std::isfinite(key) || !std::isfinite(value)) return NAN;
    bound = std::max(bound, key);
  }
  return bound;
}

inline void cap_scores(float* scores, int64_t count, float cap) {
  map_floats(scores, scores, count,
             [limit = splat(cap), inverse = splat(1 / cap)](FloatVector score)
                 HWY_ATTR { return hn::Mul(limit, vector_tanh(hn::Mul(score, inverse))); });
}

// Zeroes one query's scores, which lie `stride` apart, for the keys from `first` on that its
// selection leaves out.
inline void select_scores(const AttentionHead& head, int64_t query, int64_t first, int64_t keys,
                          float* scores, int64_t stride) {
  const int64_t step = head.shape->selection.column;
  const uint8_t* kept = head.data.selection + query * head.shape->selection.row + first * step;
  for (; keys > 0; --keys, kept += step, scores += stride)
    *scores = std::bit_cast<float>(std::bit_cast<uint32_t>(*scores) * (*kept != 0 ? 1U : 0U));
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// Loops that apply a function of vectors to a run of floats of any length.
#if defined(SARD_KERNELS_SIMD_FLOAT_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_SIMD_FLOAT_LOOPS_INL_H
#undef SARD_KERNELS_SIMD_FLOAT_LOOPS_INL_H
#else
#define SARD_KERNELS_SIMD_FLOAT_LOOPS_INL_H
#endif

#include <algorithm>
#include <limits>

#include "kernels/simd/simd_math-inl.h"
#include "kernels/simd/unroll.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

// A whole vector, or as much of one as `available` floats allow.
HWY_INLINE FloatVector load_up_to(const float* source, int64_t available) {
  return available >= kLanes ? hn::LoadU(kFloats, source) : load_first(source, available);
}

HWY_INLINE void store_up_to(FloatVector vector, float* destination, int64_t available) {
  if (available >= kLanes) {
    hn::StoreU(vector, kFloats, destination);
  } else {
    store_first(vector, destination, available);
  }
}

// `vector` in the first `count` lanes, and `filler` in the rest.
HWY_INLINE FloatVector keep_first(FloatVector vector, int64_t count, FloatVector filler) {
  return hn::IfThenElse(hn::FirstN(kFloats, count), vector, filler);
}

HWY_INLINE float sum_of_lanes(FloatVector vector) {
  return hn::GetLane(hn::SumOfLanes(kFloats, vector));
}

// Each vector's sum, spread over kLanes / kCount neighbouring lanes. The array is overwritten.
template <int kCount>
HWY_INLINE FloatVector sums_of_lanes(FloatVector (&vectors)[kCount]) {
#if HWY_TARGET != HWY_SCALAR
  // It is a circular queue: two vectors leave it, and their neighbouring lanes' sums join it.
  SARD_UNROLL
  for (int index = 0; index + 1 < kCount; ++index) {
    const FloatVector low = vectors[2 * index % kCount];
    const FloatVector high = vectors[(2 * index + 1) % kCount];
    vectors[index] = hn::Add(hn::ConcatEven(kFloats, high, low), hn::ConcatOdd(kFloats, high, low));
  }
#endif
  return vectors[kCount > 1 ? kCount - 2 : 0];
}

// `input` may be `output`.
template <class Function>
HWY_INLINE void map_floats(const float* input, float* output, int64_t count, Function function) {
  int64_t index = 0;
  for (; index + 2 * kLanes <= count; index += 2 * kLanes) {
    const FloatVector first = function(hn::LoadU(kFloats, input + index));
    const FloatVector second = function(hn::LoadU(kFloats, input + index + kLanes));
    hn::StoreU(first, kFloats, output + index);
    hn::StoreU(second, kFloats, output + index + kLanes);
  }
  for (; index < count; index += kLanes) {
    store_up_to(function(load_up_to(input + index, count - index)), output + index, count - index);
  }
}

// Combines `term` of each vector, lane by lane, in no particular order.
template <class Term, class Combine>
HWY_INLINE FloatVector fold_floats(const float* input, int64_t count, FloatVector identity,
                                   Term term, Combine combine) {
  FloatVector first = identity;
  int64_t index = 0;
  if (count >= 4 * kLanes) {
    FloatVector second = identity;
    FloatVector third = identity;
    FloatVector fourth = identity;
    for (; index + 4 * kLanes <= count; index += 4 * kLanes) {
      first = combine(first, term(hn::LoadU(kFloats, input + index)));
      second = combine(second, term(hn::LoadU(kFloats, input + index + kLanes)));
      third = combine(third, term(hn::LoadU(kFloats, input + index + 2 * kLanes)));
      fourth = combine(fourth, term(hn::LoadU(kFloats, input + index + 3 * kLanes)));
    }
    first = combine(combine(first, second), combine(third, fourth));
  }
  for (; index + kLanes <= count; index += kLanes) {
    first = combine(first, term(hn::LoadU(kFloats, input + index)));
  }
  if (index == count) return first;
  const int64_t rest = count - index;
  return combine(first, keep_first(term(load_first(input + index, rest)), rest, identity));
}

// Vectors that a sum takes in before it is carried over into a double, which bounds its error.
inline constexpr int64_t kSumBlock = 256 * kLanes;

template <class Term>
HWY_INLINE double sum_floats(const float* input, int64_t count, Term term) {
  double total = 0;
  for (int64_t begin = 0; begin < count; begin += kSumBlock) {
    total += sum_of_lanes(
        fold_floats(input + begin, std::min(kSumBlock, count - begin), splat(0), term,
                    [](FloatVector sum, FloatVector x) HWY_ATTR { return hn::Add(sum, x); }));
  }
  return total;
}

// The largest float that is not NaN, in every lane; -infinity if there is none.
HWY_INLINE FloatVector largest_float(const float* input, int64_t count) {
  return hn::MaxOfLanes(
      kFloats, fold_floats(
                   input, count, splat(-std::numeric_limits<float>::infinity()),
                   [](FloatVector x) HWY_ATTR { return x; },
                   [](FloatVector best, FloatVector x) HWY_ATTR { return at_least(best, x); }));
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

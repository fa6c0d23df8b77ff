#include "kernels/movement/resample.h"

#include <algorithm>

#define SARD_KERNEL_FILE "kernels/movement/resample.cc"
#include "kernels/simd/simd.h"

#include "kernels/simd/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

static_assert(kColumnPadding % kLanes == 0);

// `combine(column, fetch)` makes a vector of outputs, where fetch(tap) gives each one's tap.
template <class Combine>
HWY_INLINE void map_columns(const ColumnTaps<float> taps, const float* row, float* output,
                            Combine combine) {
  constexpr hn::RebindToSigned<FloatTag> kInts;
  for (int64_t next = 0; next < taps.output_length; next += kLanes) {
    // The last vector overlaps the one before.
    const int64_t column = std::max<int64_t>(std::min(next, taps.output_length - kLanes), 0);
    const auto starts = hn::LoadU(kInts, taps.starts + column);
    const int64_t base = std::max<int64_t>(taps.starts[column] - taps.step + 1, 0);
    const auto lanes = hn::Sub(starts, hn::Set(kInts, static_cast<int32_t>(base)));
    const auto beyond = hn::And(lanes, hn::Set(kInts, static_cast<int32_t>(~(kLanes - 1))));
    FloatVector result;
    // When enlarging, one vector of the row holds a tap of every output, and a shuffle will do.
    if (hn::AllTrue(kInts, hn::Eq(beyond, hn::Zero(kInts)))) {
      const auto order = hn::IndicesFromVec(kFloats, lanes);
      result = combine(column, [&](int64_t tap) HWY_ATTR {
        const int64_t at = base + tap * taps.step;
        const int64_t rest = taps.input_length - at;
        return hn::TableLookupLanes(
            rest >= kLanes ? hn::LoadU(kFloats, row + at) : load_first(row + at, rest), order);
      });
    } else {
      result = combine(column, [&](int64_t tap) HWY_ATTR {
        return hn::GatherIndex(kFloats, row + tap * taps.step, starts);
      });
    }
    if (column + kLanes <= taps.output_length) {
      hn::StoreU(result, kFloats, output + column);
    } else {
      store_first(result, output + column, taps.output_length - column);
    }
  }
}

void blend_columns(const ColumnTaps<float>& given, const float* row, float* output) {
  const ColumnTaps<float> taps = given;
  map_columns(taps, row, output, [taps](int64_t column, const auto& fetch) HWY_ATTR {
    const float* weights = taps.weights + column;
    FloatVector sum = hn::Mul(hn::LoadU(kFloats, weights), fetch(0));
    for (int64_t tap = 1; tap < taps.count; ++tap) {
      sum = hn::MulAdd(hn::LoadU(kFloats, weights + tap * taps.weight_stride), fetch(tap), sum);
    }
    return sum;
  });
}

void pick_columns(const ColumnTaps<float>& taps, const float* row, float* output) {
  map_columns(taps, row, output, [](int64_t, const auto& fetch) HWY_ATTR { return fetch(0); });
}

template <class Load>
HWY_INLINE FloatVector weighted_sum(const float* const* rows, const float* weights, int64_t count,
                                    Load load) {
  FloatVector sum = hn::Mul(hn::Set(kFloats, weights[0]), load(rows[0]));
  for (int64_t row = 1; row < count; ++row) {
    sum = hn::MulAdd(hn::Set(kFloats, weights[row]), load(rows[row]), sum);
  }
  return sum;
}

HWY_INLINE void blend_long_rows(const float* const* rows, const float* weights, int64_t count,
                                float* output, int64_t length) {
  for (int64_t next = 0; next < length; next += kLanes) {
    const int64_t at = std::min(next, length - kLanes);  // The last vector overlaps the one before.
    const auto load = [at](const float* row) HWY_ATTR { return hn::LoadU(kFloats, row + at); };
    hn::StoreU(weighted_sum(rows, weights, count, load), kFloats, output + at);
  }
}

void blend_rows(const float* const* rows, const float* weights, int64_t count, float* output,
                int64_t length) {
  if (length < kLanes) {
    const auto load = [length](const float* row) HWY_ATTR { return load_first(row, length); };
    store_first(weighted_sum(rows, weights, count, load), output, length);
  } else if (count == 2) {
    // Copies that the stores cannot alias stay in registers.
    const float* const two_rows[] = {rows[0], rows[1]};
    const float two_weights[] = {weights[0], weights[1]};
    blend_long_rows(two_rows, two_weights, 2, output, length);
  } else {
    blend_long_rows(rows, weights, count, output, length);
  }
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void blend_columns(const ColumnTaps<float>& taps, const float* row, float* output) {
  SARD_DISPATCH(blend_columns)(taps, row, output);
}

void pick_columns(const ColumnTaps<float>& taps, const float* row, float* output) {
  SARD_DISPATCH(pick_columns)(taps, row, output);
}

void blend_rows(const float* const* rows, const float* weights, int64_t count, float* output,
                int64_t length) {
  SARD_DISPATCH(blend_rows)(rows, weights, count, output, length);
}

}  // namespace sard::kernels
#endif

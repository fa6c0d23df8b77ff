#include "kernels/reduce/distances.h"

#include <algorithm>

#include "kernels/simd/unroll.h"

#define SARD_KERNEL_FILE "kernels/reduce/distances.cc"
#include "kernels/simd/simd.h"

#include "kernels/simd/simd_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

constexpr int64_t kPanelPoints = PointSet::kPanelPoints;

template <int kRows, int kVectors>
HWY_INLINE void measure_tile(const float* rows, const float* points, int64_t depth,
                             std::optional<float> gamma, float* results, int64_t stride) {
  FloatVector sums[kRows * kVectors];
  SARD_UNROLL
  for (FloatVector& sum : sums) sum = hn::Zero(kFloats);
  for (int64_t axis = 0; axis < depth; ++axis, points += kPanelPoints) {
    SARD_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const FloatVector x = splat(rows[row * depth + axis]);
      SARD_UNROLL
      for (int part = 0; part < kVectors; ++part) {
        const FloatVector difference = hn::Sub(x, hn::Load(kFloats, points + part * kLanes));
        FloatVector& sum = sums[row * kVectors + part];
        sum = hn::MulAdd(difference, difference, sum);
      }
    }
  }
  SARD_UNROLL
  for (int at = 0; at < kRows * kVectors; ++at) {
    const FloatVector result = gamma ? vector_exp(hn::Mul(sums[at], splat(-*gamma))) : sums[at];
    hn::StoreU(result, kFloats, results + at / kVectors * stride + at % kVectors * kLanes);
  }
}

void measure_points(const float* panels, int64_t points, int64_t depth, const float* rows,
                    int64_t count, std::optional<float> gamma, float* results) {
  constexpr int kTileRows = 4;
  constexpr int kRowVectors = std::min<int>(4, kPanelPoints / kLanes);
  for (int64_t first = 0; first < points; first += kPanelPoints) {
    const float* panel = panels + first * depth;
    int64_t row = 0;
    for (; row + kTileRows <= count; row += kTileRows) {
      for (int64_t point = 0; point < kPanelPoints; point += 2 * kLanes) {
        measure_tile<kTileRows, 2>(rows + row * depth, panel + point, depth, gamma,
                                   results + row * points + first + point, points);
      }
    }
    for (; row < count; ++row) {
      for (int64_t point = 0; point < kPanelPoints; point += kRowVectors * kLanes) {
        measure_tile<1, kRowVectors>(rows + row * depth, panel + point, depth, gamma,
                                     results + row * points + first + point, points);
      }
    }
  }
}

void add_dot_products(const float* rows, int64_t row_stride, int64_t count, const float* weights,
                      int64_t depth, double* totals, int64_t totals_stride) {
  constexpr int kSums = 4;
  for (int64_t row = 0; row < count; ++row, rows += row_stride) {
    const auto add = [&](int64_t at, FloatVector sum) HWY_ATTR {
      return hn::MulAdd(hn::LoadU(kFloats, rows + at), hn::LoadU(kFloats, weights + at), sum);
    };
    FloatVector sums[kSums];
    SARD_UNROLL
    for (FloatVector& sum : sums) sum = hn::Zero(kFloats);
    int64_t at = 0;
    for (; at + kSums * kLanes <= depth; at += kSums * kLanes) {
      SARD_UNROLL
      for (int part = 0; part < kSums; ++part) sums[part] = add(at + part * kLanes, sums[part]);
    }
    for (; at + kLanes <= depth; at += kLanes) sums[0] = add(at, sums[0]);
    if (at < depth) {
      sums[1] = hn::MulAdd(load_first(rows + at, depth - at), load_first(weights + at, depth - at),
                           sums[1]);
    }
    const FloatVector sum = hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
    totals[row * totals_stride] += hn::GetLane(hn::SumOfLanes(kFloats, sum));
  }
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

PointSet::PointSet(const float* points, int64_t count, int64_t depth)
    : padded_count_(round_up(count, kPanelPoints)), depth_(depth) {
  panels_ = Array<float>(checked_mul(padded_count_, depth), 0);
  for (int64_t point = 0; point < count; ++point) {
    const int64_t lane = point % kPanelPoints;
    float* own = panels_.data() + (point - lane) * depth + lane;
    for (int64_t axis = 0; axis < depth; ++axis) own[axis * kPanelPoints] = *points++;
  }
}

void PointSet::measure(const float* rows, int64_t count, std::optional<float> gamma,
                       float* results) const {
  SARD_DISPATCH(measure_points)(panels_.data(), padded_count_, depth_, rows, count, gamma, results);
}

void add_dot_products(const float* rows, int64_t row_stride, int64_t count, const float* weights,
                      int64_t depth, double* totals, int64_t totals_stride) {
  SARD_DISPATCH(add_dot_products)(rows, row_stride, count, weights, depth, totals, totals_stride);
}

}  // namespace sard::kernels
#endif

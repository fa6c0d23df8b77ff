// Rearranges a matrix into rounded panels. Fixed point loses what is small beside something large,
// so constant weights whose rows differ in scale are balanced first: each row is divided by its
// scale, and the column of A that it meets is multiplied by it.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/gemm/microkernel.h"
#include "kernels/gemm/rounded_gemm.h"

#define SARD_KERNEL_FILE "kernels/gemm/rounded_prepack.cc"
#include "kernels/simd/simd.h"

#include "kernels/gemm/rounded_panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

// The rows have kPanelWidth floats each.
HWY_FLATTEN void round_dense_panel(const PackedMatrix& b, const float* rows, int64_t stride,
                                   int32_t* panel) {
  const auto load = [=](int64_t row, int vector) HWY_ATTR {
    return hn::LoadU(kFloats, rows + row * stride + vector * kLanes);
  };
  const RowFormat format = row_format(b);
  if (format.rounding == Rounding::kBfloat16)
    return round_panel<Rounding::kBfloat16, kTileVectors>(load, format, b.taps, panel);
  round_panel<Rounding::kFixedPoint, kTileVectors>(load, format, b.taps, panel);
}

// Adds each row's squares, in the units of their columns, to its `energy`. Counts the weights that
// are not zero.
int64_t survey_panel(const float* rows, int64_t count, const float* scales, float* energy) {
  FloatVector factors[kTileVectors];
  for (int vector = 0; vector < kTileVectors; ++vector)
    factors[vector] = hn::Div(splat(1), hn::Load(kFloats, scales + vector * kLanes));
  int64_t used = 0;
  for (int64_t row = 0; row < count; ++row, rows += kPanelWidth) {
    FloatVector squares = splat(0);
    int64_t zeros = 0;
    SARD_UNROLL
    for (int vector = 0; vector < kTileVectors; ++vector) {
      const FloatVector weight = hn::Load(kFloats, rows + vector * kLanes);
      const FloatVector share = hn::Mul(weight, factors[vector]);
      squares = hn::MulAdd(share, share, squares);
      zeros += static_cast<int64_t>(hn::CountTrue(kFloats, hn::Eq(weight, splat(0))));
    }
    // Only a row of zeros has none, though squares may underflow.
    energy[row] += sum_of_lanes(squares) + (zeros < kPanelWidth ? 1e-36F : 0);
    used += kPanelWidth - zeros;
  }
  return used;
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {
namespace {

// Only what lies outside this range around the median row's scale is balanced. Within it, large
// weights are as likely to meet large inputs as small ones.
constexpr float kLowestScale = 0.5F;
constexpr float kHighestScale = 4;

PackedMatrix describe(Rounding rounding, int64_t depth, int64_t columns, int64_t taps,
                      int64_t block) {
  PackedMatrix b = {.kernel = &rounded_microkernel(rounding),
                    .depth = depth,
                    .columns = columns,
                    .taps = taps,
                    .scale_block = block};
  b.panel_bytes = checked_mul(1 + taps * row_format(b).pairs(), b.kernel->panel_width, 4);
  return b;
}

// A factor of at most 1 for each element of a row of A; empty if they would be nearly equal.
Array<std::byte> balance(const Array<float>& energy, int64_t depth) {
  const Array<std::byte> bytes(depth * int64_t{sizeof(float)}, std::byte{0});
  const std::span factors(reinterpret_cast<float*>(bytes.data()), depth);
  for (int64_t row = 0; row < energy.size(); ++row) factors[row % depth] += energy[row];
  std::vector<float> used;
  for (float& factor : factors) {
    factor = std::sqrt(factor);
    if (factor > 0) used.push_back(factor);
  }
  if (used.empty()) return {};
  std::ranges::nth_element(used, used.begin() + std::ssize(used) / 2);
  const float median = used[used.size() / 2];
  for (float& factor : factors)
    factor /= std::clamp(factor, median * kLowestScale, median * kHighestScale);
  const auto [least, most] = std::ranges::minmax(factors);
  if (most <= 2 * least) return {};
  for (float& factor : factors) factor /= most;
  return bytes;
}

}  // namespace

PackedMatrix prepack_rounded(const MatrixView& matrix, Rounding rounding, bool keeps_taps,
                             int64_t block) {
  PackedMatrix b =
      describe(rounding, matrix.rows, matrix.columns, keeps_taps ? matrix.taps : 1, block);
  const int64_t width = b.kernel->panel_width;
  b.storage = allocate_panels(*b.kernel, b.depth, b.columns, b.panel_bytes).storage;
  b.panels = b.storage.data();
  const Array<float> rows(checked_mul(b.depth, width));
  const int64_t depth = row_format(b).depth;
  // Returns whether all the weights are finite.
  const auto round_panels = [&](const auto& afterwards) {
    for (int64_t first = 0; first < b.columns; first += width) {
      read_panel(matrix, first, width, rows.data());
      for (int64_t row = 0; !b.parameters.empty() && row < b.depth; ++row) {
        const float factor = balance_of(b)[row % depth];
        const float inverse = factor > 0 ? 1 / factor : 0;
        for (float& weight : std::span(&rows[row * width], width)) weight *= inverse;
      }
      std::byte* panel = b.storage.data() + first / width * b.panel_bytes;
      SARD_DISPATCH(round_dense_panel)(b, rows.data(), width, reinterpret_cast<int32_t*>(panel));
      const auto* scales = reinterpret_cast<const float*>(panel);
      if (!std::isfinite(std::reduce(scales, scales + width))) return false;
      afterwards(scales);
    }
    return true;
  };
  const auto nothing = [](const float*) {};
  if (rounding == Rounding::kBfloat16) return round_panels(nothing) ? b : PackedMatrix();

  const Array<float> energy(b.depth, 0.0F);
  int64_t used = 0;
  int64_t live_columns = 0;
  const bool is_finite = round_panels([&](const float* scales) {
    used += SARD_DISPATCH(survey_panel)(rows.data(), b.depth, scales, energy.data());
    live_columns += std::count_if(scales, scales + width, [](float scale) {
      return scale > 2 * kLeastNorm / kRowNorm * kHeadroom;
    });
  });
  // A sparse matrix, such as a filter bank, picks small values from among large ones.
  if (!is_finite || 3 * used < b.depth * live_columns) return {};
  b.parameters = balance(energy, depth);
  return b.parameters.empty() || round_panels(nothing) ? b : PackedMatrix();
}

PackedMatrix view_panels(Rounding rounding, const float* panels, int64_t depth, int64_t columns) {
  if (rounding == Rounding::kNone) return view_float_panels(panels, depth, columns);
  PackedMatrix b = describe(rounding, depth, columns, 1, kScaleBlock);
  b.panels = reinterpret_cast<const std::byte*>(panels);
  return b;
}

PackedMatrix pack_panels(Rounding rounding, const MatrixView& matrix, float* panels,
                         Threads threads) {
  if (rounding == Rounding::kNone) return pack_float_panels(matrix, panels, threads);
  const PackedMatrix b = view_panels(rounding, panels, matrix.rows, matrix.columns);
  const int64_t width = b.kernel->panel_width;
  threads.for_range(b.columns, width * rows_per_task(b.depth * width),
                    [&](int64_t first, int64_t end) {
                      Array<float> copy;
                      for (; first < end; first += width) {
                        const bool is_dense = matrix.column_stride == 1 && first + width <= end;
                        if (!is_dense && copy.empty()) copy = Array<float>(b.depth * width);
                        if (!is_dense) read_panel(matrix, first, width, copy.data());
                        SARD_DISPATCH(round_dense_panel)
                        (b, is_dense ? static_cast<const float*>(matrix.data) + first : copy.data(),
                         is_dense ? matrix.row_stride : width,
                         reinterpret_cast<int32_t*>(panels) + first / width * (b.panel_bytes / 4));
                      }
                    });
  return b;
}

}  // namespace sard::kernels
#endif

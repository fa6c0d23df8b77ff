// Chooses each filter's method.
#include "kernels/conv/convolution.h"

#include "kernels/conv/winograd_geometry.h"

namespace sard::kernels {
namespace {

// Below, the transforms cost more than they save.
constexpr int64_t kMinWinogradChannels = 16;
// Transformed filters take four times the memory, and larger ones tend to meet small images.
constexpr int64_t kMostPairsForAnyImage = int64_t{256} * 256;

bool suits_winograd(const Filter& filter) {
  if (filter.groups != 1 || !winograd::has_tiles(filter.window) ||
      std::min(filter.inputs, filter.outputs) < kMinWinogradChannels) {
    return false;
  }
  return filter.knows_image ? winograd_pays(filter.window, filter.inputs, filter.outputs)
                            : filter.inputs * filter.outputs <= kMostPairsForAnyImage;
}

// Its padded band must not be much larger than the image, and patches must overlap.
bool suits_implicit_gemm(const Filter& filter) {
  constexpr double kMostReach = 1024;
  constexpr int64_t kLeastInputs = 16;  // Each tap's sums are scaled on their own.
  constexpr int64_t kLeastOutputs = 8;
  double reach = 1;
  bool overlaps = false;
  for (const WindowAxis& axis : filter.window) {
    if (axis.stride > std::min<int64_t>(axis.kernel, 4)) return false;
    reach *= static_cast<double>(axis.kernel - 1) * static_cast<double>(axis.dilation) + 1;
    overlaps |= axis.kernel > axis.stride;
  }
  return filter.groups == 1 && overlaps && reach <= kMostReach && filter.inputs >= kLeastInputs &&
         filter.outputs >= kLeastOutputs;
}

// Rounded products are twice as fast, but multiply the padding too.
bool gains_from_rounding(const Filter& filter) {
  const Window& window = filter.window;
  if (rounding_for(filter.precision) == Rounding::kNone) return false;
  if (!filter.knows_image) return window.back().dilation < 16 || window.rank() == 1;
  return taps_inside(window) >
         0.55 * static_cast<double>(output_pixels(window)) * static_cast<double>(tap_count(window));
}

// With more taps along an axis, too many pixels are alone in their regions.
bool suits_indirect(const Filter& filter) {
  constexpr int64_t kMostTapsAlong = 16;
  constexpr int64_t kMostTaps = 512;
  constexpr int64_t kLongestStep = 65536;  // No offset can overflow.
  const auto is_short = [](const WindowAxis& axis) {
    return axis.kernel <= kMostTapsAlong && std::max(axis.stride, axis.dilation) <= kLongestStep;
  };
  const int64_t taps = tap_count(filter.window);
  return taps > 1 && taps <= kMostTaps && filter.inputs > 0 && filter.outputs > 0 &&
         std::ranges::all_of(filter.window, is_short);
}

}  // namespace

MatrixView group_matrix(const Filter& filter, int64_t group) {
  const int64_t taps = tap_count(filter.window);
  const int64_t depth = checked_mul(filter.group_inputs(), taps);
  const int64_t columns = filter.group_outputs();
  MatrixView matrix =
      MatrixView::dense(filter.data + group * columns * depth, columns, depth).transposed();
  matrix.taps = taps;
  return matrix;
}

std::string describe(const Filter& filter) {
  std::string text =
      fmt::format("convolution in {} groups, Winograd: {}, rounded: {}", filter.groups,
                  suits_winograd(filter), gains_from_rounding(filter));
  for (const WindowAxis& axis : filter.window)
    text += fmt::format(", stride {} and dilation {}", axis.stride, axis.dilation);
  return text;
}

std::unique_ptr<Convolution> make_convolution(const Filter& filter, bool may_transform) {
  if (filter.inputs == filter.groups && filter.outputs == filter.groups)
    return make_depthwise_convolution(filter);
  if (may_transform && suits_winograd(filter)) {
    if (rounding_for(filter.precision) == Rounding::kFixedPoint &&
        std::min(filter.inputs, filter.outputs) >= 2 * kMinWinogradChannels) {
      if (auto winograd = make_rounded_winograd_convolution(filter)) return winograd;
    }
    if (auto winograd = make_winograd_convolution(filter)) return winograd;
  }
  if (gains_from_rounding(filter)) {
    if (suits_implicit_gemm(filter)) {
      if (auto implicit = make_implicit_gemm_convolution(filter)) return implicit;
    }
    // Patches that are gathered and rounded beat those that are read in place only if they are
    // long.
    if (filter.group_inputs() * tap_count(filter.window) >= 192 && filter.group_outputs() >= 32)
      return make_im2col_convolution(filter);
  }
  if (suits_indirect(filter)) return make_indirect_convolution(filter);
  return make_im2col_convolution(filter);
}

}  // namespace sard::kernels

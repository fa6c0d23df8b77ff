#include "kernels/conv/convolution.h"

namespace sard::kernels {
namespace {

// Below, the transforms cost more than they save. Above, filters of four times the size take
// longer to read than the small images that they meet take to convolve.
constexpr int64_t kMinWinogradChannels = 16;
constexpr int64_t kMaxWinogradPairs = int64_t{256} * 256;

bool suits_winograd(const Filter& filter) {
  const auto is_plain_three = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return filter.groups == 1 && filter.window.rank() == 2 &&
         std::ranges::all_of(filter.window, is_plain_three) &&
         std::min(filter.inputs, filter.outputs) >= kMinWinogradChannels &&
         filter.inputs * filter.outputs <= kMaxWinogradPairs;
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
  return rounding_for(filter.precision) != Rounding::kNone && filter.groups == 1 && overlaps &&
         reach <= kMostReach && filter.inputs >= kLeastInputs && filter.outputs >= kLeastOutputs;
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
  std::string text = fmt::format("convolution in {} groups", filter.groups);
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
  if (suits_implicit_gemm(filter)) {
    if (auto implicit = make_implicit_gemm_convolution(filter)) return implicit;
  }
  return make_im2col_convolution(filter);
}

}  // namespace sard::kernels

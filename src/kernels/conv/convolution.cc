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

}  // namespace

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
    if (auto winograd = make_winograd_convolution(filter)) return winograd;
  }
  return make_im2col_convolution(filter);
}

}  // namespace sard::kernels

// The methods among which IntegerConvolution chooses, besides products with gathered patches.
#pragma once

#include <optional>

#include "kernels/conv/window.h"
#include "kernels/gemm/integer_gemm.h"

namespace sard::kernels {

// In ONNX's order: [outputs, group_inputs, taps].
struct ByteFilter {
  const uint8_t* data;
  bool is_signed;
  int64_t outputs;
  int64_t group_inputs;
  int64_t taps;
  int64_t groups;
  const int32_t* zero_points;  // one for each output
  // If the filter is constant: kernel, stride and dilation.
  std::optional<Window> window;
  bool knows_image = false;  // Each run has all of that window.

  // With its zero point taken off.
  int32_t weight(int64_t output, int64_t input, int64_t tap) const {
    const uint8_t byte = data[(output * group_inputs + input) * taps + tap];
    return (is_signed ? static_cast<int8_t>(byte) : byte) - zero_points[output];
  }
};

struct ByteImages {
  const uint8_t* data;
  bool is_signed;
  int32_t zero_point;  // which is also the padding
  int64_t batch;
};

// Some lines of a filter that slides over padded images of unsigned bytes, and whose outputs read
// only their own channels, or those near by.
struct SlidingFilter {
  static constexpr int64_t kSlack = 64;  // readable elements after the last of `data` and `weights`

  // In each line, pixel p's element for tap t and channel c is
  // data[line_offsets[line] + p * pixel_stride + tap_offsets[t] + c].
  const uint8_t* data;
  int32_t zero_point;
  std::span<const int64_t> line_offsets;
  int64_t pixels;  // of a line
  int64_t pixel_stride;
  int64_t channels;
  std::span<const int64_t> tap_offsets;
  const int32_t* weights;
};

// Each pixel gives one row of the output. It leaves the activation undone.
using SlidingMethod = void(const SlidingFilter& filter, const IntegerOutput& output);

// Pads the images in `scratch`, and has the method do all their lines.
int64_t sliding_scratch_size(const Window& window, int64_t batch, int64_t channels);
void slide(SlidingMethod* method, const int32_t* weights, int64_t channels, const Window& window,
           const ByteImages& images, const IntegerOutput& output, uint8_t* scratch,
           Threads threads);

Array<int32_t> arrange_depthwise(const ByteFilter& filter);
void slide_depthwise(const SlidingFilter& filter, const IntegerOutput& output);

// For groups that share a vector of outputs. Empty if the filter or the CPU does not suit it.
Array<int32_t> arrange_narrow_groups(const ByteFilter& filter);
void slide_narrow_groups(const SlidingFilter& filter, const IntegerOutput& output);

// Winograd's method in 16-bit integers, which is exact.
struct IntegerWinograd {
  // Nothing if it would be slower, or a sum could be too large for it.
  static std::optional<IntegerWinograd> make(const ByteFilter& filter);

  int64_t scratch_size(const Window& window, int64_t batch, Threads threads) const;
  void run(const Window& window, const ByteImages& images, const IntegerOutput& output,
           uint8_t* scratch, Threads threads) const;
  void transfer(auto& archive) { archive(inputs, outputs, weights); }

  int64_t inputs;
  int64_t outputs;
  Array<int32_t> weights;  // pairs of inputs, by panel, point, slice, pair and output
};

}  // namespace sard::kernels

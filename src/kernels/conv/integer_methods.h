// The methods among which IntegerConvolution chooses, besides products with gathered patches.
#pragma once

#include <array>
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

// A depthwise filter whose lines are stacked for VNNI.
struct StackedDepthwise {
  static constexpr int64_t kPanel = 64;
  static constexpr int64_t kMostStride = 4;

  // Of the stacked words: by line of the output, quad of the input's lines, phase, pixel and
  // channel.
  struct Layout {
    int64_t block;       // the channels that are stacked at a time
    int64_t joined = 1;  // the pixels that make one row of the output
    int64_t source_lines;
    int64_t quads;
    int64_t plane_pixels;
    int64_t plane_words;
    int64_t line_words;
    int64_t band_lines;
    std::array<std::pair<int64_t, int64_t>, kMostStride> inside;  // a plane's pixels, by phase
  };

  // One block of channels, in a band of lines.
  struct Task {
    const Window& window;
    const ByteImages& images;
    const IntegerOutput& output;
    const Layout& layout;
    int64_t channels;
    const int32_t* weights;
    std::span<const int64_t> tap_offsets;
    int64_t first_line;
    int64_t lines;
    int64_t first_channel;
    int32_t* words;
  };

  // Nothing if the filter or the CPU does not suit it.
  static std::optional<StackedDepthwise> make(const ByteFilter& filter);

  int64_t joined_pixels(const Window& window) const;
  int64_t scratch_size(const Window& window, Threads threads) const;
  // A row of the output has that many pixels.
  void run(const Window& window, const ByteImages& images, const IntegerOutput& output,
           uint8_t* scratch, Threads threads) const;
  void transfer(auto& archive) { archive(channels, weights); }

  int64_t channels;
  Array<int32_t>
      weights;  // by panel: the sums of its columns, and then a row for each quad of taps
};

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

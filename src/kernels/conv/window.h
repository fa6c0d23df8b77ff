// The geometry of a window that slides over an image, for convolution and pooling.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "base/function_ref.h"
#include "tensor/shape.h"

namespace sard::kernels {

// Tap t of output position p reads input position p * stride - pad_begin + t * dilation.
struct WindowAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;
  int64_t pad_end = 0;

  int64_t source(int64_t position, int64_t tap) const {
    return position * stride - pad_begin + tap * dilation;
  }
  bool is_inside(int64_t source) const { return source >= 0 && source < input; }

  // How many of a position's taps read below `limit`.
  int64_t taps_below(int64_t position, int64_t limit) const {
    const int64_t distance = limit - source(position, 0);
    if (distance <= 0) return 0;
    return std::min(kernel, dilation == 1 ? distance : ceil_div(distance, dilation));
  }

  // How many positions read below `limit` with a tap.
  int64_t positions_below(int64_t tap, int64_t limit) const {
    const int64_t distance = limit - source(0, tap);
    return distance <= 0 ? 0 : std::min(output, ceil_div(distance, stride));
  }
};

// One entry per spatial axis, and at least one.
using Window = AxisList<WindowAxis>;

int64_t input_pixels(const Window& window);
int64_t output_pixels(const Window& window);
int64_t tap_count(const Window& window);

// Whether each output pixel reads just the input pixel at its own position.
bool is_pointwise(const Window& window);

// The coordinates of an output pixel, and the step to the next one, which wraps at the image's end.
Shape output_position(const Window& window, int64_t pixel);
bool advance_position(const Window& window, Shape& position);  // false if it wrapped

// A line is the pixels, or the taps, that differ only along the last axis. Calls
// visit(kernel line, input line) for each line of the input that a line of the output reads. Lines
// of pixels are counted through the whole batch.
void for_each_source_line(const Window& window, int64_t output_line,
                          FunctionRef<void(int64_t, int64_t)> visit);

// A batch of channels-last images, of which `run_bytes` at each pixel are of interest.
struct PatchSource {
  const void* data;
  int64_t pixel_bytes;
  int64_t run_bytes;
  std::byte padding{};
};

// Writes one row of tap_count() runs for each of the output pixels [first, last), which are counted
// through the whole batch.
void im2col(const Window& window, const PatchSource& source, int64_t first, int64_t last,
            void* rows);

}  // namespace sard::kernels

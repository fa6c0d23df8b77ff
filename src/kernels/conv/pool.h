// Pooling of images of floats.
#pragma once

#include "base/threads.h"
#include "kernels/conv/window.h"

namespace sard::kernels {

enum class Pooling : uint8_t {
  kMaximum,        // NaN wins
  kAverage,        // of the taps inside the input
  kPaddedAverage,  // of the taps inside the input and its padding
};

// The taps of a position along one axis that an average is divided by.
inline int64_t averaged_taps(Pooling pooling, const WindowAxis& axis, int64_t position) {
  if (pooling == Pooling::kPaddedAverage)
    return axis.taps_below(position, axis.input + axis.pad_end);
  return axis.taps_below(position, axis.input) - axis.taps_below(position, 0);
}

// For planes: y[i] is the maximum, or the sum, of x[i * stride + tap * step] over one or more taps.
// The stride is 1 or 2.
using TapFolder = void (*)(const float* x, int64_t taps, int64_t step, float* y, int64_t count);
TapFolder tap_folder(Pooling pooling, int stride);

// The images are channels-last, and the output must not be empty.
void pool(Pooling pooling, const Window& window, int64_t batch, int64_t channels,
          const float* input, float* output, Threads threads);

}  // namespace sard::kernels

// Convolution of channels-last images of bytes, with exact sums.
#pragma once

#include <vector>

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
};

struct ByteImages {
  const uint8_t* data;
  bool is_signed;
  int32_t zero_point;  // which is also the padding
  int64_t batch;
};

class IntegerConvolution {
 public:
  // More effort goes into a filter that `is_constant`. If a window is given, each run must have it.
  IntegerConvolution(const ByteFilter& filter, bool is_constant, const Window* window = nullptr);

  // In bytes. The memory is aligned like a Buffer.
  int64_t scratch_size(const Window& window, int64_t batch, Threads threads) const;

  // Each pixel gives one row of the output, which must not be empty.
  void run(const Window& window, const ByteImages& images, const IntegerOutput& output,
           uint8_t* scratch, Threads threads) const;

 private:
  void multiply_patches(const Window& window, const ByteImages& images, const IntegerOutput& output,
                        uint8_t* scratch, Threads threads) const;
  void multiply_columns(const Window& window, const ByteImages& images, const IntegerOutput& output,
                        uint8_t* scratch, Threads threads) const;
  int64_t line_bytes(const Window& window) const;
  void multiply_channels(const Window& window, const ByteImages& images,
                         const IntegerOutput& output, uint8_t* scratch, Threads threads) const;

  int64_t inputs_;
  bool by_columns_ = false;
  Array<int32_t> zero_points_;
  Array<int32_t> channel_weights_;     // if depthwise
  std::vector<PackedMatrix> filters_;  // otherwise, for each group
};

}  // namespace sard::kernels

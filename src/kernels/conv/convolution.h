// Convolution of channels-last images of floats.
#pragma once

#include <memory>
#include <vector>

#include "base/archive.h"
#include "kernels/conv/regions.h"
#include "kernels/gemm/gemm.h"

namespace sard::kernels {

// Weights laid out as [outputs][inputs / groups][taps...].
struct Filter {
  const float* data = nullptr;
  int64_t outputs = 0;
  int64_t inputs = 0;
  int64_t groups = 1;
  Window window;  // kernel, stride and dilation
  Precision precision = Precision::kFloat;
  bool knows_image = false;  // The rest of the window is what it will probably be.

  int64_t group_inputs() const { return inputs / groups; }
  int64_t group_outputs() const { return outputs / groups; }
};

// All that a method depends on, besides the weights and their shape.
std::string describe(const Filter& filter);

// One group's weights, whose rows are the channels of one tap after another, as in a patch.
MatrixView group_matrix(const Filter& filter, int64_t group);

// gemm_scratch_size, in floats.
inline int64_t gemm_floats(int64_t rows, const PackedMatrix& b, Threads threads) {
  return gemm_scratch_size(rows, b, threads) / int64_t{sizeof(float)};
}

struct ConvolutionCall {
  const Window& window;
  int64_t batch;
  const float* input;
  float* output;
  Epilogue epilogue;  // a pixel is a row; the addend is dense, and is not the output
  float* scratch;     // aligned like a Buffer
  Threads threads;
};

// A filter, rearranged for one method.
class Convolution : public Archivable {
 public:
  virtual int64_t scratch_size(const Window& window, int64_t batch, Threads threads) const = 0;
  // The output must not be empty. Its bits do not depend on the thread count.
  virtual void run(const ConvolutionCall& call) const = 0;
};

class LineConvolution : public Convolution {
 public:
  // Writes one line to `output`, on this thread, where line i of the input lies at i modulo `ring`.
  virtual void run_line(const ConvolutionCall& call, int64_t line, int64_t ring,
                        float* output) const = 0;
};

class PixelConvolution : public Convolution {
 public:
  // Writes up to Regions::kMostPixels of the output, on this thread.
  virtual void run_pixels(const ConvolutionCall& call,
                          std::span<const Stretch> stretches) const = 0;
};

// What follows an inner convolution.
struct Finish {
  const float* bias = nullptr;
  Activation activation;
};

// A depthwise filter in two dimensions between two pointwise ones, of which one may have no data.
// Their weights are [inputs, outputs].
struct Separable {
  MatrixView expansion;
  Finish after_expansion;
  Filter filter;
  Finish before_projection;
  MatrixView projection;
};

// The fastest method. Without `may_transform`, each output is the plain sum of its terms.
std::unique_ptr<Convolution> make_convolution(const Filter& filter, bool may_transform);

// A matrix product with the input's patches, for any filter.
std::unique_ptr<Convolution> make_im2col_convolution(const Filter& filter);

// In float, for a filter of at most a few hundred taps, and at least one weight.
std::unique_ptr<PixelConvolution> make_indirect_convolution(const Filter& filter);

// A rounded product that gathers no patches, for one group. Null if the weights do not suit it.
std::unique_ptr<Convolution> make_implicit_gemm_convolution(const Filter& filter);

// For one input and one output per group.
std::unique_ptr<LineConvolution> make_depthwise_convolution(const Filter& filter);

std::unique_ptr<Convolution> make_separable_convolution(const Separable& parts);

// Winograd's method, for dense filters of at least 16 channels whose window `has_tiles`. Null if it
// cannot be trusted with the filter.
bool winograd_pays(const Window& window, int64_t inputs, int64_t outputs);
std::unique_ptr<Convolution> make_winograd_convolution(const Filter& filter);

// The same in fixed point, with a bound for each tile in place of a check.
std::unique_ptr<Convolution> make_rounded_winograd_convolution(const Filter& filter);

// The transpose of a convolution, for one group and weights laid out as [inputs][outputs][taps...].
// Its window is that of the convolution, so the window's input is this output.
std::unique_ptr<Convolution> make_transposed_convolution(const Filter& filter);

}  // namespace sard::kernels

// Convolution of channels-last images of bytes, with exact sums.
#pragma once

#include <vector>

#include "kernels/conv/integer_methods.h"

namespace sard::kernels {

class IntegerConvolution {
 public:
  IntegerConvolution() = default;
  explicit IntegerConvolution(const ByteFilter& filter);

  // In bytes. The memory is aligned like a Buffer.
  int64_t scratch_size(const Window& window, int64_t batch, Threads threads) const;

  // Each pixel gives one row of the output. That is dense, not empty, and has no `row_scales`.
  void run(const Window& window, const ByteImages& images, const IntegerOutput& output,
           uint8_t* scratch, Threads threads) const;

  void transfer(auto& archive) {
    archive(method_, inputs_, joined_pixels_, zero_points_, filters_, sliding_weights_, winograd_,
            stacked_, bands_);
  }

 private:
  enum class Method : uint8_t { kPatches, kColumns, kDepthwise, kNarrowGroups, kWinograd };

  // Lines of the output whose windows have the same taps of the first axis inside the image.
  struct Band;

  bool split_into_bands(const ByteFilter& filter);
  void pack_products(const ByteFilter& filter);
  int64_t product_bytes(const Window& window, int64_t batch, Threads threads) const;
  void multiply_patches(const Window& window, const ByteImages& images, const IntegerOutput& output,
                        uint8_t* scratch, Threads threads) const;
  void multiply_columns(const Window& window, const ByteImages& images, const IntegerOutput& output,
                        uint8_t* scratch, Threads threads) const;
  int64_t line_bytes(const Window& window) const;

  Method method_ = Method::kPatches;
  int64_t inputs_ = 0;
  int64_t joined_pixels_ = 1;  // neighbours that make one row of a product
  Array<int32_t> zero_points_;
  std::vector<PackedMatrix> filters_;  // for each group
  Array<int32_t> sliding_weights_;
  std::optional<IntegerWinograd> winograd_;
  std::optional<StackedDepthwise> stacked_;
  std::vector<Band> bands_;
};

struct IntegerConvolution::Band {
  int64_t first_output = 0;
  int64_t outputs = 0;
  int64_t first_tap = 0;
  int64_t taps = 0;
  IntegerConvolution convolution;

  // Of the lines that it reads.
  int64_t first_input(const Window& whole) const {
    return whole[0].source(first_output, first_tap);
  }
  Window within(Window whole) const;
  void transfer(auto& archive) { archive(first_output, outputs, first_tap, taps, convolution); }
};

}  // namespace sard::kernels

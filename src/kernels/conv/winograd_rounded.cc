// Winograd's method in fixed point. Each tile is rounded as soon as it has been transformed.
#include "kernels/gemm/microkernel.h"
#include "kernels/gemm/rounded_tile.h"

#define SARD_KERNEL_FILE "kernels/conv/winograd_rounded.cc"
#include "kernels/simd/simd.h"

#include "kernels/conv/winograd_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

// Shorter blocks round more finely, which makes up for some of what the transforms magnify.
constexpr int64_t kBlock = 64;

// One matrix, so that all the points are balanced alike. Each has whole panels of it.
PackedMatrix transform_weights(const FlatFilter& filter) {
  const int64_t depth = 9 * filter.inputs;
  const int64_t width = round_up(filter.outputs, kPanelWidth);
  const Array<float> points(checked_mul(filter.inputs, kPoints, width));
  const Array<float> panel(depth * kPanelWidth);
  for (int64_t first = 0; first < width; first += kPanelWidth) {
    read_panel(MatrixView::dense(filter.data, filter.outputs, depth).transposed(), first,
               kPanelWidth, panel.data());
    transform_panel(panel.data(), kPanelWidth, filter.inputs, &points[first], width,
                    kPoints * width);
  }
  return prepack_rounded(MatrixView::dense(points.data(), filter.inputs, kPoints * width),
                         Rounding::kFixedPoint, false, kBlock);
}

class RoundedWinograd final : public Convolution {
 public:
  SARD_ARCHIVABLE(RoundedWinograd, inputs_, outputs_, weights_, format_, zeros_)

  RoundedWinograd(const Filter& filter, PackedMatrix weights)
      : inputs_(filter.inputs),
        outputs_(filter.outputs),
        weights_(std::move(weights)),
        format_(row_format(weights_)),
        zeros_(std::max(inputs_, outputs_), 0.0F) {}

  int64_t scratch_size(const Window& window, int64_t batch, Threads threads) const override {
    const BlockSchedule blocks = schedule_tiles(window, batch, threads);
    return block_floats(blocks) * blocks.scratch_copies();
  }

  void run(const ConvolutionCall& call) const override {
    const BlockSchedule blocks = schedule_tiles(call.window, call.batch, call.threads);
    const int64_t plane = plane_size(blocks, outputs_);
    blocks.run([&](int64_t first, int64_t last, int copy, Threads threads) HWY_ATTR {
      float* products = call.scratch + copy * block_floats(blocks);
      float* points = products + kPoints * plane;
      auto* rounded = reinterpret_cast<int32_t*>(points + point_floats() * threads.count());
      threads.for_each(last - first, [&](int64_t index, int worker) HWY_ATTR {
        float* own = points + worker * point_floats();
        TilePixels<float> pixels;
        find_pixels(call.window, call.input, corner_of(call.window, first + index), inputs_,
                    zeros_.data(), pixels);
        for (int64_t slice = 0; slice * inputs_ < format_.depth; ++slice)
          read_tile(pixels[slice], inputs_, own + slice * inputs_, format_.depth);
        kernels::round_rows(format_, own, format_.depth, kPoints, balance_of(weights_),
                            rounded + index * tile_words());
      });
      threads.for_each(kPoints, [&](int64_t point, int) HWY_ATTR {
        multiply(point, rounded, last - first, products + point * plane);
      });
      threads.for_each(last - first, [&](int64_t index, int) HWY_ATTR {
        write_tile(call, corner_of(call.window, first + index), outputs_, zeros_.data(),
                   products + index * outputs_, plane);
      });
    });
  }

 private:
  int64_t point_floats() const { return round_up(kPoints * format_.depth, kLineFloats); }
  int64_t tile_words() const { return kPoints * format_.size() + kLineFloats; }

  int64_t block_floats(const BlockSchedule& blocks) const {
    return kPoints * plane_size(blocks, outputs_) +
           point_floats() * blocks.inner_threads().count() + blocks.block_size() * tile_words();
  }

  void multiply(int64_t point, const int32_t* rounded, int64_t tiles, float* products) const {
    const int64_t panel_words = weights_.panel_bytes / int64_t{sizeof(int32_t)};
    kernels::multiply_rounded(Rounding::kFixedPoint,
                              {.a = {rounded + point * format_.size()},
                               .a_stride = tile_words(),
                               .rows = tiles,
                               .pairs = format_.pairs(),
                               .block_pairs = format_.block / 2,
                               .scales = format_.scales(),
                               .panels = reinterpret_cast<const int32_t*>(weights_.panels) +
                                         point * ceil_div(outputs_, kPanelWidth) * panel_words,
                               .panel_stride = panel_words,
                               .columns = outputs_,
                               .c = products,
                               .c_stride = outputs_,
                               .prefetches = weights_.storage.size() > cache_sizes().level2 / 2});
  }

  int64_t inputs_;
  int64_t outputs_;
  PackedMatrix weights_;
  RowFormat format_;
  Array<float> zeros_;
};

}  // namespace

Convolution* new_rounded_winograd(const Filter& filter) {
  PackedMatrix weights = transform_weights(FlatFilter(filter));
  return weights ? new RoundedWinograd(filter, std::move(weights)) : nullptr;
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

std::unique_ptr<Convolution> make_rounded_winograd_convolution(const Filter& filter) {
  return std::unique_ptr<Convolution>(SARD_DISPATCH(new_rounded_winograd)(filter));
}

}  // namespace sard::kernels
#endif

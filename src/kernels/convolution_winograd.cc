// Winograd's F(4x4, 3x3): a 6x6 tile of the input takes 36 products per pair of channels, not 144.
#include "kernels/block_schedule.h"
#include "kernels/convolution.h"

#define SARD_KERNEL_FILE "kernels/convolution_winograd.cc"
#include "kernels/simd.h"

#include "kernels/simd_math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

constexpr int kSide = 6;
constexpr int kOutputSide = 4;
constexpr int kPoints = kSide * kSide;

// The three transforms along one axis, at the points 0, 1, -1, 2, -2 and infinity.
template <class In, class Out>
HWY_INLINE void transform_filter(const In& in, const Out& out) {
  const FloatVector near = hn::Add(in(0), in(2));
  const FloatVector far = hn::MulAdd(in(2), splat(4), in(0));
  out(0, hn::Mul(in(0), splat(0.25F)));
  out(1, hn::Mul(hn::Add(near, in(1)), splat(-1.0F / 6)));
  out(2, hn::Mul(hn::Sub(near, in(1)), splat(-1.0F / 6)));
  out(3, hn::Mul(hn::MulAdd(in(1), splat(2), far), splat(1.0F / 24)));
  out(4, hn::Mul(hn::NegMulAdd(in(1), splat(2), far), splat(1.0F / 24)));
  out(5, in(2));
}

template <class In, class Out>
HWY_INLINE void transform_input(const In& in, const Out& out) {
  const FloatVector x1 = in(1);
  const FloatVector x2 = in(2);
  const FloatVector x3 = in(3);
  const FloatVector x4 = in(4);
  const FloatVector near_even = hn::NegMulAdd(x2, splat(4), x4);
  const FloatVector near_odd = hn::NegMulAdd(x1, splat(4), x3);
  const FloatVector far_even = hn::Sub(x4, x2);
  const FloatVector far_odd = hn::Sub(x3, x1);
  out(0, hn::MulAdd(hn::Sub(in(0), x2), splat(4), far_even));
  out(1, hn::Add(near_even, near_odd));
  out(2, hn::Sub(near_even, near_odd));
  out(3, hn::MulAdd(far_odd, splat(2), far_even));
  out(4, hn::NegMulAdd(far_odd, splat(2), far_even));
  out(5, hn::NegMulAdd(far_odd, splat(4), hn::Sub(in(5), x3)));
}

template <class In, class Out>
HWY_INLINE void transform_output(const In& in, const Out& out) {
  const FloatVector near_even = hn::Add(in(1), in(2));
  const FloatVector near_odd = hn::Sub(in(1), in(2));
  const FloatVector far_even = hn::Add(in(3), in(4));
  const FloatVector far_odd = hn::Sub(in(3), in(4));
  out(0, hn::Add(hn::Add(in(0), near_even), far_even));
  out(1, hn::MulAdd(far_odd, splat(2), near_odd));
  out(2, hn::MulAdd(far_even, splat(4), near_even));
  out(3, hn::Add(hn::MulAdd(far_odd, splat(8), near_odd), in(5)));
}

// The last vector of channels overlaps the one before it, so that none is partial.
int64_t whole_vector_at(int64_t channel, int64_t channels) {
  return std::min(channel, channels - kLanes);
}

// `panel` holds the nine taps of one input after another.
HWY_FLATTEN void transform_panel(const float* panel, int64_t inputs, const PanelPlace place) {
  for (int64_t offset = 0; offset < inputs * place.width; offset += kLanes) {
    const float* taps = panel + (offset & -place.width) * 8 + offset;
    FloatVector half[kSide][3];
    for (int x = 0; x < 3; ++x) {
      transform_filter([&](int y)
                           HWY_ATTR { return hn::Load(kFloats, taps + (y * 3 + x) * place.width); },
                       [&](int y, FloatVector value) HWY_ATTR { half[y][x] = value; });
    }
    for (int y = 0; y < kSide; ++y) {
      transform_filter([&](int x) HWY_ATTR { return half[y][x]; },
                       [&](int x, FloatVector value) HWY_ATTR {
                         hn::Store(value, kFloats,
                                   place.data + (y * kSide + x) * place.matrix_stride + offset);
                       });
    }
  }
}

WeightMatrices transform(const Filter& filter) {
  const int64_t depth = 9 * filter.inputs;
  const MatrixView source = MatrixView::dense(filter.data, filter.outputs, depth).transposed();
  Array<float> panel;
  const auto fill = [&](const PanelPlace& place) HWY_ATTR {
    if (panel.empty()) panel = Array<float>(depth * place.width);
    kernels::pack_panel(source, place.first_column, place.width, panel.data());
    transform_panel(panel.data(), filter.inputs, place);
  };
  return {kPoints, filter.inputs, filter.outputs, filter.method_for(filter.inputs, filter.outputs),
          fill};
}

class WinogradConvolution final : public Convolution {
 public:
  explicit WinogradConvolution(const Filter& filter)
      : inputs_(filter.inputs),
        outputs_(filter.outputs),
        weights_(transform(filter)),
        zeros_(std::max(inputs_, outputs_), 0.0F) {}

  int64_t scratch_size(const Window& window, int64_t batch, Threads threads) const override {
    const BlockSchedule blocks = schedule(window, batch, threads);
    return block_floats(blocks) * blocks.scratch_copies();
  }

  void run(const ConvolutionCall& call) const override {
    const BlockSchedule blocks = schedule(call.window, call.batch, call.threads);
    const int64_t input_plane = plane_size(blocks, inputs_);
    const int64_t output_plane = plane_size(blocks, outputs_);
    blocks.run([&](int64_t first, int64_t last, int copy, Threads threads) HWY_ATTR {
      float* factors = call.scratch + copy * block_floats(blocks);
      float* products = factors + kPoints * input_plane;
      threads.for_each(last - first, [&](int64_t index, int) HWY_ATTR {
        read_tile(call, first + index, factors + index * inputs_, input_plane);
      });
      threads.for_each(kPoints, [&](int64_t point, int worker) HWY_ATTR {
        weights_.multiply(point, factors + point * input_plane, inputs_, last - first,
                          products + point * output_plane, outputs_, {},
                          products + kPoints * output_plane + worker * product_floats(blocks), {});
      });
      threads.for_each(last - first, [&](int64_t index, int) HWY_ATTR {
        write_tile(call, first + index, products + index * outputs_, output_plane);
      });
    });
  }

 private:
  struct Corner {
    int64_t image;
    int64_t row;
    int64_t column;
  };

  static int64_t tiles_along(const WindowAxis& axis) { return ceil_div(axis.output, kOutputSide); }

  static Corner corner_of(const Window& window, int64_t tile) {
    const int64_t across = tiles_along(window[1]);
    const int64_t down = tiles_along(window[0]);
    return {tile / across / down, tile / across % down * kOutputSide, tile % across * kOutputSide};
  }

  static BlockSchedule schedule(const Window& window, int64_t batch, Threads threads) {
    return {checked_mul(batch, tiles_along(window[0]), tiles_along(window[1])), 30, 18, threads};
  }

  // An odd number of lines, so that a tile's 36 points fall into different sets of the cache.
  static int64_t plane_size(const BlockSchedule& blocks, int64_t channels) {
    return (ceil_div(blocks.block_size() * channels, kLineFloats) | 1) * kLineFloats;
  }

  int64_t product_floats(const BlockSchedule& blocks) const {
    return weights_.scratch_size(blocks.block_size(), Threads());
  }

  int64_t block_floats(const BlockSchedule& blocks) const {
    return kPoints * (plane_size(blocks, inputs_) + plane_size(blocks, outputs_)) +
           product_floats(blocks) * blocks.inner_threads().count();
  }

  HWY_FLATTEN void read_tile(const ConvolutionCall& call, int64_t tile, float* points,
                             int64_t plane) const {
    const WindowAxis& down = call.window[0];
    const WindowAxis& across = call.window[1];
    const Corner corner = corner_of(call.window, tile);
    const int64_t channels = inputs_;
    const float* pixels[kSide][kSide];
    for (int y = 0; y < kSide; ++y) {
      const int64_t row = down.source(corner.row, y);
      for (int x = 0; x < kSide; ++x) {
        const int64_t column = across.source(corner.column, x);
        pixels[y][x] =
            down.is_inside(row) && across.is_inside(column)
                ? call.input +
                      ((corner.image * down.input + row) * across.input + column) * channels
                : zeros_.data();
      }
    }
    for (int64_t next = 0; next < channels; next += kLanes) {
      const int64_t channel = whole_vector_at(next, channels);
      FloatVector half[kSide][kSide];
      for (int x = 0; x < kSide; ++x) {
        transform_input([&](int y) HWY_ATTR { return hn::LoadU(kFloats, pixels[y][x] + channel); },
                        [&](int y, FloatVector value) HWY_ATTR { half[y][x] = value; });
      }
      for (int y = 0; y < kSide; ++y) {
        float* row = points + y * kSide * plane + channel;
        transform_input([&](int x) HWY_ATTR { return half[y][x]; },
                        [&](int x, FloatVector value)
                            HWY_ATTR { hn::StoreU(value, kFloats, row + x * plane); });
      }
    }
  }

  HWY_FLATTEN void write_tile(const ConvolutionCall& call, int64_t tile, const float* points,
                              int64_t plane) const {
    const Corner corner = corner_of(call.window, tile);
    const int64_t channels = outputs_;
    const int64_t height = call.window[0].output;
    const int64_t width = call.window[1].output;
    const int64_t rows = std::min<int64_t>(kOutputSide, height - corner.row);
    const int64_t columns = std::min<int64_t>(kOutputSide, width - corner.column);
    const int64_t start = ((corner.image * height + corner.row) * width + corner.column) * channels;
    const Activation activation = call.epilogue.activation;
    const bool clamps = activation.kind == Activation::Kind::kClamp;
    const float* biases = call.epilogue.bias != nullptr ? call.epilogue.bias : zeros_.data();
    const float* addend = call.epilogue.addend;
    float* output = call.output;
    for (int64_t next = 0; next < channels; next += kLanes) {
      const int64_t channel = whole_vector_at(next, channels);
      FloatVector half[kOutputSide][kSide];
      for (int x = 0; x < kSide; ++x) {
        const float* column = points + x * plane + channel;
        transform_output([&](int y)
                             HWY_ATTR { return hn::LoadU(kFloats, column + y * kSide * plane); },
                         [&](int y, FloatVector value) HWY_ATTR { half[y][x] = value; });
      }
      const FloatVector bias = hn::LoadU(kFloats, biases + channel);
      for (int64_t y = 0; y < rows; ++y) {
        transform_output([&](int x) HWY_ATTR { return half[y][x]; },
                         [&](int x, FloatVector value) HWY_ATTR {
                           if (x >= columns) return;
                           const int64_t at = start + (y * width + x) * channels + channel;
                           value = hn::Add(value, bias);
                           if (addend != nullptr)
                             value = hn::Add(value, hn::LoadU(kFloats, addend + at));
                           if (clamps)
                             value = clamp(value, splat(activation.alpha), splat(activation.beta));
                           hn::StoreU(value, kFloats, output + at);
                         });
      }
    }
    if (!clamps && activation.kind != Activation::Kind::kIdentity)
      activate_rows(activation, output + start, rows, columns * channels, width * channels);
  }

  int64_t inputs_;
  int64_t outputs_;
  WeightMatrices weights_;
  Array<float> zeros_;
};

}  // namespace

Convolution* new_winograd(const Filter& filter) { return new WinogradConvolution(filter); }

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

std::unique_ptr<Convolution> make_winograd_convolution(const Filter& filter) {
  return std::unique_ptr<Convolution>(SARD_DISPATCH(new_winograd)(filter));
}

}  // namespace sard::kernels
#endif

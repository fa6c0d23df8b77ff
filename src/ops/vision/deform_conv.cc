#include <cmath>

#include "ops/common/linear_map.h"
#include "ops/common/window.h"
#include "ops/vision/sampler.h"
#include "registry/operator.h"

namespace sard::ops::deform_conv_op {

enum Input : uint8_t { kX, kW, kOffset, kBias, kMask };

constexpr int64_t kBlockPixels = 64;

// Neighbouring output pixels of one image.
struct Block {
  int64_t image;
  int64_t first;
  int64_t count;
};

// Linear interpolation, where whatever lies outside the image is zero.
template <class T>
void find_taps(T x, int64_t size, int64_t stride, AxisTaps<T>& taps) {
  taps.count = 0;
  if (!(x > -1 && x < static_cast<T>(size))) return;
  const int64_t below = x < 0 ? -1 : static_cast<int64_t>(x);
  const T fraction = x - static_cast<T>(below);
  if (below >= 0 && below < size) taps.add(below * stride, 1 - fraction);
  if (below + 1 < size) taps.add((below + 1) * stride, fraction);
}

class DeformConv final : public Operator {
 public:
  explicit DeformConv(const NodeInfo& node)
      : groups_(node.attributes.get_int("group", 1)),
        offset_groups_(node.attributes.get_int("offset_group", 1)),
        window_(node.attributes) {
    SARD_REQUIRE(groups_ > 0 && offset_groups_ > 0,
                 "group and offset_group must be positive, but are {} and {}", groups_,
                 offset_groups_);
  }

  void infer(ShapeContext& context) const override {
    const Dims x = context.shape(kX);
    SARD_REQUIRE(x.rank() >= 3, "X must have a batch, a channel and a spatial axis");
    const Dims w = context.shape(kW, x.rank(), "W");
    const Dim channels =
        unify(x[1], w[1] * groups_, "the channels of X and those of W in all groups");
    SARD_REQUIRE(!w[0].known() || w[0].value() % groups_ == 0,
                 "{} filters do not divide into {} groups", w[0], groups_);
    SARD_REQUIRE(!channels.known() || channels.value() % offset_groups_ == 0,
                 "{} channels do not divide into {} offset groups", channels, offset_groups_);
    if (context.has_input(kBias))
      unify(context.shape(kBias, 1, "B")[0], w[0], "the length of B and the number of filters");
    Dims shape = {x[0], w[0]};
    shape.append(window_.output_dims(x.from(2), w.from(2)));
    context.set_shape(0, shape);
    shape[1] = product(w.from(2)) * offset_groups_;
    SARD_REQUIRE(!context.has_input(kMask) || may_be_equal(context.shape(kMask), shape),
                 "mask must have shape {}", shape);
    shape[1] = shape[1] * (x.rank() - 2);
    SARD_REQUIRE(may_be_equal(context.shape(kOffset), shape), "offset must have shape {}", shape);
  }

  void run(RunContext& context) const override {
    const Tensor& x = context.input(kX);
    const kernels::Window window =
        window_.resolve(x.shape().from(2), context.input(kW).shape().from(2));
    const int64_t pixels = kernels::output_pixels(window);
    const int64_t blocks = ceil_div(pixels, kBlockPixels);
    dispatch<float, double>(x.type(), [&]<class T>() {
      context.threads().for_each(x.dim(0) * blocks, [&](int64_t task, int) {
        const int64_t first = task % blocks * kBlockPixels;
        convolve<T>(context, window,
                    {task / blocks, first, std::min(kBlockPixels, pixels - first)});
      });
    });
  }

 private:
  // Fills [channel, tap, pixel] for the channels of one offset group.
  template <class T>
  void sample(const RunContext& context, const kernels::Window& window, Block block, int64_t group,
              T* samples) const {
    const Tensor& x = context.input(kX);
    const int64_t channels = x.dim(1) / offset_groups_;
    const int64_t plane = kernels::input_pixels(window);
    const int64_t pixels = kernels::output_pixels(window);
    const int64_t taps = kernels::tap_count(window);
    const int64_t index = block.image * offset_groups_ + group;
    const int rank = window.rank();
    const Shape strides = contiguous_strides(x.shape().from(2));
    Sampler<T> sampler({x.data<T>() + index * channels * plane, plane, channels,
                        samples + group * channels * taps * block.count, taps * block.count});
    std::array<AxisTaps<T>, kMaxRank> axis_taps;
    Shape tap_position = Shape::filled(rank, 0);
    for (int64_t tap = index * taps; tap < (index + 1) * taps; ++tap) {
      const T* offsets = context.input(kOffset).data<T>() + tap * rank * pixels;
      const T* mask =
          context.has_input(kMask) ? context.input(kMask).data<T>() + tap * pixels : nullptr;
      Shape position = kernels::output_position(window, block.first);
      for (int64_t pixel = block.first; pixel < block.first + block.count; ++pixel) {
        for (int axis = 0; axis < rank; ++axis) {
          const auto source =
              static_cast<T>(window[axis].source(position[axis], tap_position[axis]));
          find_taps(source + offsets[axis * pixels + pixel], window[axis].input, strides[axis],
                    axis_taps[axis]);
        }
        sampler.add_combinations({axis_taps.data(), static_cast<size_t>(rank)},
                                 mask != nullptr ? mask[pixel] : 1);
        sampler.end_point();
        kernels::advance_position(window, position);
      }
      for (int axis = rank - 1; axis >= 0 && ++tap_position[axis] == window[axis].kernel; --axis)
        tap_position[axis] = 0;
    }
    sampler.flush();
  }

  template <class T>
  void convolve(RunContext& context, const kernels::Window& window, Block block) const {
    const Tensor& w = context.input(kW);
    const int64_t depth = product(w.shape(), 1, w.rank());
    const int64_t filters = w.dim(0) / groups_;
    const int64_t pixels = kernels::output_pixels(window);
    const Array<T> samples(checked_mul(groups_, depth, block.count));
    for (int64_t group = 0; group < offset_groups_ && depth > 0; ++group)
      sample(context, window, block, group, samples.data());
    T* y = context.output(0).data<T>() + block.image * w.dim(0) * pixels + block.first;
    for (int64_t filter = 0; filter < w.dim(0); ++filter) {
      std::fill_n(y + filter * pixels, block.count,
                  context.has_input(kBias) ? context.input(kBias).data<T>()[filter] : 0);
    }
    for (int64_t group = 0; group < groups_; ++group) {
      LinearMap<T>({samples.data() + group * depth * block.count, block.count}, depth, block.count)
          .apply(w.data<T>() + group * filters * depth, depth, filters,
                 {y + group * filters * pixels, pixels, true});
    }
  }

  int64_t groups_;
  int64_t offset_groups_;
  WindowAttributes window_;
};

SARD_OPERATORS(
    {.name = "DeformConv",
     .since = 19,
     .signature = "X:T, W:T, offset:T, B?:T, mask?:T -> Y:T",
     .types = {{{"T", kFloatTypes}}},
     .attributes =
         "dilations:ints, group:int, kernel_shape:ints, offset_group:int, pads:ints, strides:ints",
     .traits = kWidensHalves,
     .create = make<DeformConv>})

}  // namespace sard::ops::deform_conv_op

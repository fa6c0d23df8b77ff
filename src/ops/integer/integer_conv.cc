// ConvInteger; QLinearConv, which scales the same sums back to 8 bits; and the fused operator
// IntegerConv, which is channels-last and has an epilogue.
#include "kernels/conv/integer_convolution.h"
#include "ops/common/image_layout.h"
#include "ops/common/strided_copy.h"
#include "ops/common/window.h"
#include "ops/fused/integer_epilogue.h"

namespace sard::ops::integer_conv_op {

struct Positions {
  size_t w;
  size_t x_zero_point;
  size_t w_zero_point;
};

// Leaves out the taps at either end that only ever read padding, as widely dilated ones may.
kernels::Window without_idle_taps(kernels::Window window, Shape& first_taps) {
  for (kernels::WindowAxis& axis : window) {
    const auto may_drop = [&](int64_t tap, int64_t padding) {
      return axis.kernel > 1 && padding >= axis.dilation &&
             axis.positions_below(tap, 0) == axis.positions_below(tap, axis.input);
    };
    first_taps.push_back(0);
    for (; may_drop(0, axis.pad_begin); --axis.kernel, ++first_taps.back())
      axis.pad_begin -= axis.dilation;
    for (; may_drop(axis.kernel - 1, axis.pad_end); --axis.kernel) axis.pad_end -= axis.dilation;
  }
  return window;
}

Tensor crop(const Tensor& w, const Shape& first_taps, const Shape& kept) {
  Tensor part(w.type(), kept);
  for (int64_t index = 0; index < part.size(); ++index) {
    int64_t source = 0;
    int64_t rest = index;
    int64_t step = 1;
    for (int axis = w.rank() - 1; axis >= 2; rest /= kept[axis], step *= w.dim(axis--))
      source += (first_taps[axis - 2] + rest % kept[axis]) * step;
    part.bytes()[index] = w.bytes()[source + rest * step];
  }
  return part;
}

// The part that works on channels-last images.
class ByteConvolution : public Operator {
 public:
  void pack(PackContext& context) final {
    const Tensor* w = context.constant(at_.w);
    const Tensor* zeros = context.constant(at_.w_zero_point);
    if (w == nullptr || w->rank() < 3 || w->size() == 0 || w->dim(0) % groups_ != 0) return;
    if (zeros == nullptr ? has_w_zero_point_ : zeros->size() != 1 && zeros->size() != w->dim(0))
      return;
    std::optional<Dims> x = context.shape(0);
    if (x && x->rank() == w->rank()) x = image_dims(*x, channels_last_);
    foreseen_ = window_.foresee(x, w->shape().from(2));
    Shape first_taps;
    Shape kept = w->shape();
    std::string layout = fmt::format("convolution of bytes in {} groups", groups_);
    if (foreseen_) foreseen_ = without_idle_taps(*foreseen_, first_taps);
    const std::optional<kernels::Window> window =
        foreseen_ ? foreseen_ : window_.of_filter(w->shape());
    if (!window) return;
    for (int axis = 0; axis < window->rank(); ++axis) {
      const kernels::WindowAxis& along = (*window)[axis];
      kept[axis + 2] = along.kernel;
      layout += fmt::format(", {} taps by {} and {}", along.kernel, along.stride, along.dilation);
      if (foreseen_) layout += fmt::format(" from tap {} give {}", first_taps[axis], along.output);
    }
    packed_ = context.prepack({at_.w, at_.w_zero_point}, layout, [&] {
      return rearrange(kept != w->shape() ? crop(*w, first_taps, kept) : *w, zeros, window);
    });
  }

  double multiply_adds(const Call& call) const final {
    return static_cast<double>(call.output(0).size()) *
           static_cast<double>(product(call.input(at_.w).shape().from(1)));
  }

 protected:
  struct Geometry {
    kernels::Window window;
    Scratch<uint8_t> work;
  };

  ByteConvolution(const NodeInfo& node, Positions positions)
      : at_(positions),
        has_w_zero_point_(node.has_input(positions.w_zero_point)),
        groups_(node.attributes.get_int("group", 1)),
        channels_last_((node.definition.traits & kChannelsLast) != 0),
        window_(node.attributes) {
    SARD_REQUIRE(groups_ > 0, "group must be positive, but is {}", groups_);
  }

  const Positions& positions() const { return at_; }

  // Here and in the next function, shapes are in ONNX's order.
  Dims product_dims(const ShapeContext& context, const Dims& x) const {
    const Dims w = context.shape(at_.w, x.rank(), "w");
    unify(x[1], w[1] * groups_, "the channels of x and those of w in all groups");
    SARD_REQUIRE(!w[0].known() || w[0].value() % groups_ == 0,
                 "{} filters do not divide into {} groups", w[0], groups_);
    Dims shape = {x[0], w[0]};
    shape.append(window_.output_dims(x.from(2), w.from(2)));
    return shape;
  }

  Geometry plan(PrepareContext& context, const Shape& x) const {
    Geometry geometry = {
        foreseen_ ? *foreseen_ : window_.resolve(x.from(2), context.input(at_.w).shape().from(2))};
    if (packed_) {
      geometry.work =
          context.reserve<uint8_t>(packed_->scratch_size(geometry.window, x[0], context.threads()));
    }
    return geometry;
  }

  void convolve(RunContext& context, const Geometry& geometry, const uint8_t* x,
                const kernels::IntegerOutput& output) const {
    const kernels::ByteImages images = {x, context.input(0).type() == DType::kInt8,
                                        zero_point_at(context, at_.x_zero_point),
                                        context.input(0).dim(0)};
    const Threads threads = context.threads();
    if (packed_)
      return packed_->run(geometry.window, images, output, context.scratch(geometry.work), threads);
    const kernels::IntegerConvolution fresh =
        rearrange(context.input(at_.w), context.optional_input(at_.w_zero_point), std::nullopt);
    const Array<uint8_t> work(fresh.scratch_size(geometry.window, images.batch, threads));
    fresh.run(geometry.window, images, output, work.data(), threads);
  }

 private:
  kernels::IntegerConvolution rearrange(const Tensor& w, const Tensor* zeros,
                                        const std::optional<kernels::Window>& window) const {
    const Tensor each = one_for_each(zeros, w.dim(0), DType::kInt32);
    return kernels::IntegerConvolution({w.data<uint8_t>(), w.type() == DType::kInt8, w.dim(0),
                                        w.dim(1), product(w.shape().from(2)), groups_,
                                        each.data<int32_t>(), window, window && foreseen_});
  }

  Positions at_;
  bool has_w_zero_point_;
  int64_t groups_;
  bool channels_last_;
  WindowAttributes window_;
  std::optional<kernels::Window> foreseen_;  // at load, with just the taps that have been packed
  std::optional<kernels::IntegerConvolution> packed_;
};

class IntegerConv final : public ByteConvolution {
 public:
  explicit IntegerConv(const NodeInfo& node)
      : ByteConvolution(node, {1, kXZeroPointInput, kWZeroPointsInput}),
        epilogue_(node.attributes) {}

  void infer(ShapeContext& context) const override {
    context.set_type(0, {epilogue_.output_type()});
    FusedEpilogue::infer(
        context, to_channels_last(product_dims(context, image_dims(context.shape(0), true))));
  }

  void prepare(PrepareContext& context) const override {
    State& state = context.state<State>();
    state.geometry = plan(context, to_channels_first(context.input(0).shape()));
    Shape product = {context.input(0).dim(0), context.input(1).dim(0)};
    for (const kernels::WindowAxis& axis : state.geometry.window) product.push_back(axis.output);
    epilogue_.prepare(context, to_channels_last(product), state.epilogue);
  }

  void run(RunContext& context) const override {
    const State& state = context.state<State>();
    epilogue_.run(context, state.epilogue, [&](const kernels::IntegerOutput& output) {
      convolve(context, state.geometry, context.input(0).data<uint8_t>(), output);
    });
  }

 private:
  struct State {
    Geometry geometry;
    IntegerEpilogue::Plan epilogue;
  };

  IntegerEpilogue epilogue_;
};

// The standard operators turn their images channels-last, and their results back.
class StandardConv final : public ByteConvolution {
 public:
  explicit StandardConv(const NodeInfo& node)
      : ByteConvolution(node, node.definition.name == "QLinearConv"
                                  ? Positions{kW, kXZeroPoint, kWZeroPoint}
                                  : Positions{1, 2, 3}) {}

  void infer(ShapeContext& context) const override {
    const Dims y = product_dims(context, image_dims(context.shape(kX), false));
    context.set_shape(0, y);
    const auto require_size = [&](size_t input, std::string_view name, Dim size) {
      if (!context.has_input(input)) return;
      const Dim count = product(context.shape(input));
      SARD_REQUIRE(count.may_be(1) || count.may_be(size), "{} must hold {}, but holds {}", name,
                   size.is(1) ? "one number" : "one number, or one for each filter", count);
    };
    require_size(kXZeroPoint, "x_zero_point", 1);
    require_size(positions().w_zero_point, "w_zero_point", y[1]);
    if (!scales()) return;
    require_size(kXScale, "x_scale", 1);
    require_size(kWScale, "w_scale", y[1]);
    require_size(kYScale, "y_scale", 1);
    require_size(kYZeroPoint, "y_zero_point", 1);
    if (context.has_input(kBias))
      unify(context.shape(kBias, 1, "B")[0], y[1], "the length of B and the number of filters");
  }

  void prepare(PrepareContext& context) const override {
    State& state = context.state<State>();
    const Tensor& x = context.input(kX);
    const Tensor& y = context.output(0);
    state.geometry = plan(context, x.shape());
    state.x = context.reserve<uint8_t>(x.size());
    state.y = context.reserve<uint8_t>(y.byte_size());
    const Shape swap = {0, 2, 1};
    state.x_in.plan_transpose(x.type(), {x.dim(0), x.dim(1), product(x.shape().from(2))}, swap);
    state.y_out.plan_transpose(y.type(), {y.dim(0), product(y.shape().from(2)), y.dim(1)}, swap);
  }

  void run(RunContext& context) const override {
    const State& state = context.state<State>();
    const Tensor& x = context.input(kX);
    Tensor& y = context.output(0);
    kernels::IntegerOutput output = {.data = context.scratch(state.y), .row_stride = y.dim(1)};
    Tensor w_scales;
    if (scales()) {
      w_scales = one_for_each(&context.input(kWScale), y.dim(1), DType::kFloat32);
      output.kind = kernels::IntegerOutput::Kind::kBytes;
      if (context.has_input(kBias)) output.bias = context.input(kBias).data<int32_t>();
      output.scale = *context.input(kXScale).data<float>();
      output.scales = w_scales.data<float>();
      output.coding = {*context.input(kYScale).data<float>(), zero_point_at(context, kYZeroPoint),
                       y.type() == DType::kInt8};
    }
    if (x.size() > 0) state.x_in.run(x.bytes(), context.scratch(state.x), context.threads());
    convolve(context, state.geometry, context.scratch(state.x), output);
    state.y_out.run(context.scratch(state.y), y.bytes(), context.threads());
  }

 private:
  enum Input : uint8_t {
    kX,
    kXScale,
    kXZeroPoint,
    kW,
    kWScale,
    kWZeroPoint,
    kYScale,
    kYZeroPoint,
    kBias
  };

  struct State {
    Geometry geometry;
    Scratch<uint8_t> x;  // channels-last copies
    Scratch<uint8_t> y;
    StridedCopy x_in;
    StridedCopy y_out;
  };

  bool scales() const { return positions().w == kW; }
};

std::unique_ptr<Operator> make_fused(const NodeInfo& node) { return make<IntegerConv>(node); }

constexpr std::string_view kAttributes =
    "auto_pad:string, dilations:ints, group:int, kernel_shape:ints, pads:ints, strides:ints";

SARD_OPERATORS(
    {.name = "ConvInteger",
     .since = 10,
     .signature = "x:T1, w:T2, x_zero_point?:T1, w_zero_point?:T2 -> y:int32",
     .types = {{{"T1", kByteTypes}, {"T2", kByteTypes}}},
     .attributes = kAttributes,
     .create = make<StandardConv>},
    {.name = "QLinearConv",
     .since = 10,
     .signature = "x:T1, x_scale:float, x_zero_point:T1, w:T2, w_scale:float, w_zero_point:T2, "
                  "y_scale:float, y_zero_point:T3, B?:int32 -> y:T3",
     .types = {{{"T1", kByteTypes}, {"T2", kByteTypes}, {"T3", kByteTypes}}},
     .attributes = kAttributes,
     .create = make<StandardConv>})

}  // namespace sard::ops::integer_conv_op

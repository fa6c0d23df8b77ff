// Conv, and the fused operator of that name, which is channels-last and has an epilogue.
#include "base/work_meter.h"
#include "ops/common/image_layout.h"
#include "ops/common/strided_copy.h"
#include "ops/common/window.h"
#include "ops/fused/fused_convolution.h"

namespace sard::ops::conv_op {

class Conv final : public FusedConvolution {
 public:
  explicit Conv(const NodeInfo& node)
      : FusedConvolution(node),
        window_(node.attributes),
        groups_(node.attributes.get_int("group", 1)),
        channels_last_((node.definition.traits & kChannelsLast) != 0) {
    SARD_REQUIRE(groups_ >= 1, "attribute 'group' is {}, but must be at least 1", groups_);
  }

  void infer(ShapeContext& context) const override {
    const Dims x = image_dims(context.shape(0), channels_last_);
    const Dims w = context.shape(1, x.rank(), "for this input, W");
    unify(x[1], w[1] * groups_, "the input's channels and those that the weights take");
    SARD_REQUIRE(!w[0].known() || w[0].value() % groups_ == 0,
                 "{} output channels do not divide into {} groups", w[0], groups_);
    if (context.has_shape(kBiasInput))
      unify(context.shape(kBiasInput, 1, "B")[0], w[0],
            "the bias's length and the output channels");
    Dims y = {x[0], w[0]};
    y.append(window_.output_dims(x.from(2), w.from(2)));
    FusedEpilogue::infer(context, channels_last_ ? to_channels_last(y) : y);
  }

  void pack(PackContext& context) override {
    const Tensor* w = context.constant(1);
    if (w == nullptr || w->type() != DType::kFloat32 || w->rank() < 3 || w->size() == 0 ||
        w->dim(0) % groups_ != 0) {
      return;
    }
    if (!window_.of_filter(w->shape())) return;
    kernels::Filter filter = filter_of(*w);
    std::optional<Dims> x = context.shape(0);
    if (x && x->rank() == w->rank()) x = image_dims(*x, channels_last_);
    if (const auto window = window_.foresee(x, w->shape().from(2))) {
      filter.window = *window;
      filter.knows_image = true;
    }
    filter.precision = context.precision();
    // Only the highest optimization level makes the fused operator; below it, sums are plain.
    const bool may_transform = channels_last_;
    packed_ =
        context.prepack({1}, fmt::format("{}, transformed: {}", describe(filter), may_transform),
                        [&] { return std::shared_ptr(make_convolution(filter, may_transform)); });
  }

  void prepare(PrepareContext& context) const override {
    State& state = context.state<State>();
    const Tensor& x = context.input(0);
    const Tensor& w = context.input(1);
    const Shape first = channels_last_ ? to_channels_first(x.shape()) : x.shape();
    state.window = window_.resolve(first.from(2), w.shape().from(2));
    if (x.type() != DType::kFloat32) return;
    static_cast<Plan&>(state) = plan(context, state.window, w.dim(0));
    if (channels_last_) return;
    const Shape swap = {0, 2, 1};
    state.x = context.reserve<float>(x.size());
    state.y = context.reserve<float>(context.output(0).size());
    state.x_in.plan_transpose(x.type(), {x.dim(0), x.dim(1), input_pixels(state.window)}, swap);
    state.y_out.plan_transpose(x.type(), {x.dim(0), output_pixels(state.window), w.dim(0)}, swap);
  }

  void run(RunContext& context) const override {
    if (context.input(0).type() == DType::kFloat64) return run_on_doubles(context);
    const State& state = context.state<State>();
    const float* x = context.input(0).data<float>();
    epilogue_.run(context, state.epilogue, [&](float* y, const kernels::Epilogue& epilogue) {
      if (channels_last_) return convolve(context, x, y, epilogue);
      if (context.input(0).size() > 0)
        state.x_in.run(x, context.scratch(state.x), context.threads());
      convolve(context, context.scratch(state.x), context.scratch(state.y), epilogue);
      state.y_out.run(context.scratch(state.y), y, context.threads());
    });
  }

  double multiply_adds(const Call& call) const override {
    return static_cast<double>(call.output(0).size()) *
           static_cast<double>(product(call.input(1).shape().from(1)));
  }

 private:
  struct State : Plan {
    Scratch<float> x;  // channels-last copies
    Scratch<float> y;
    StridedCopy x_in;
    StridedCopy y_out;
  };

  kernels::Filter filter_of(const Tensor& w) const {
    return {w.data<float>(), w.dim(0), checked_mul(w.dim(1), groups_), groups_,
            window_.of_filter(w.shape()).value()};
  }

  void convolve(RunContext& context, const float* x, float* y,
                const kernels::Epilogue& epilogue) const {
    const State& state = context.state<State>();
    const int64_t batch = context.input(0).dim(0);
    const Threads threads = context.threads();
    if (packed_)
      return packed_->run(
          {state.window, batch, x, y, epilogue, context.scratch(state.work), threads});
    const auto fresh = make_convolution(filter_of(context.input(1)), false);
    const Array<float> work(fresh->scratch_size(state.window, batch, threads));
    fresh->run({state.window, batch, x, y, epilogue, work.data(), threads});
  }

  void run_on_doubles(RunContext& context) const {
    const kernels::Window& window = context.state<State>().window;
    const Tensor& w = context.input(1);
    const int64_t inputs = w.dim(1);
    const int64_t outputs = w.dim(0);
    const Tensor* bias = context.optional_input(kBiasInput);
    context.threads().for_each(context.input(0).dim(0) * outputs, [&](int64_t plane, int) {
      const int64_t output = plane % outputs;
      const int64_t first_input =
          (plane / outputs * groups_ + output / (outputs / groups_)) * inputs;
      double* y = context.output(0).data<double>() + plane * output_pixels(window);
      std::fill_n(y, output_pixels(window), bias != nullptr ? bias->data<double>()[output] : 0.0);
      for (int64_t input = 0; input < inputs; ++input) {
        add_plane(window,
                  context.input(0).data<double>() + (first_input + input) * input_pixels(window),
                  w.data<double>() + (output * inputs + input) * tap_count(window), y);
      }
    });
  }

  static void add_plane(const kernels::Window& window, const double* x, const double* w,
                        double* y) {
    const kernels::WindowAxis along = window.back();
    const int64_t lines = output_pixels(window) / along.output;
    WorkMeter meter;
    for (int64_t line = 0; line < lines; ++line, y += along.output) {
      for_each_source_line(window, line, [&](int64_t kernel_line, int64_t input_line) {
        for (int64_t tap = 0; tap < along.kernel; ++tap) {
          meter.add(along.output);
          const double weight = w[kernel_line * along.kernel + tap];
          const int64_t end = along.positions_below(tap, along.input);
          for (int64_t position = along.positions_below(tap, 0); position < end; ++position)
            y[position] += weight * x[input_line * along.input + along.source(position, tap)];
        }
      });
    }
  }

  WindowAttributes window_;
  int64_t groups_;
  bool channels_last_;
};

SARD_OPERATORS({.name = "Conv",
                .signature = "X:T, W:T, B?:T -> Y:T",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "auto_pad:string, dilations:ints, group:int, kernel_shape:ints, "
                              "pads:ints, strides:ints",
                .traits = kWidensHalves,
                .create = make<Conv>})

}  // namespace sard::ops::conv_op

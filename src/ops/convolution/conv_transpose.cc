// ConvTranspose: a matrix product gives each tap's plane, which is then added where it falls.
#include "kernels/movement/transpose.h"
#include "ops/common/matrix_product.h"
#include "ops/convolution/transposed_shapes.h"
#include "registry/operator.h"

namespace sard::ops::conv_transpose_op {

using kernels::Window;
using kernels::WindowAxis;

class ConvTranspose final : public Operator {
 public:
  explicit ConvTranspose(const NodeInfo& node)
      : shapes_(node.attributes), groups_(shapes_.groups()) {}

  void infer(ShapeContext& context) const override {
    context.set_shape(0, shapes_.output_dims(context, false));
  }

  void pack(PackContext& context) override {
    const Tensor* w = context.constant(1);
    if (w == nullptr || w->rank() < 3 || w->size() == 0 || w->dim(0) % groups_ != 0) return;
    rows_ = context.prepack({1}, fmt::format("rows by tap in {} groups", groups_),
                            [&] { return rows_by_tap(*w); });
  }

  void prepare(PrepareContext& context) const override {
    State& state = context.state<State>();
    const Tensor& x = context.input(0);
    const Tensor& w = context.input(1);
    state.window = shapes_.window(x.shape(), w.shape());
    const int64_t pixels = output_pixels(state.window);
    const int64_t taps = tap_count(state.window);
    state.block = std::min(w.dim(1), ceil_div(kBlockRows, taps));
    state.block_bytes =
        round_up(checked_mul(state.block, taps, pixels, element_size(x.type())), kBufferAlignment);
    state.planes =
        context.reserve<std::byte>(checked_mul(state.block_bytes, context.threads().count()));
    if (x.type() == DType::kFloat32)
      state.panels = context.reserve<float>(kernels::float_panels_size(x.dim(1) / groups_, pixels));
  }

  void run(RunContext& context) const override {
    const Tensor rows = rows_.owns_data() ? rows_ : rows_by_tap(context.input(1));
    for (int64_t part = 0; part < context.input(0).dim(0) * groups_; ++part) {
      dispatch<float, double>(rows.type(),
                              [&]<class T>() { run_group(context, rows.data<T>(), part); });
    }
  }

  double multiply_adds(const Call& call) const override {
    return static_cast<double>(call.input(0).size()) *
           static_cast<double>(product(call.input(1).shape().from(1)));
  }

 private:
  static constexpr int64_t kBlockRows = 48;

  struct State {
    Window window;      // of the convolution that this is the transpose of: its input is our output
    int64_t block = 0;  // output channels in a task
    int64_t block_bytes = 0;
    Scratch<std::byte> planes;
    Scratch<float> panels;
  };

  // [group][input][output][tap] becomes [group][output][tap][input].
  Tensor rows_by_tap(const Tensor& w) const {
    Tensor rows(w.type(), w.shape());
    const int64_t inputs = w.dim(0) / groups_;
    const int64_t columns = product(w.shape(), 1, w.rank());
    const int64_t width = element_size(w.type());
    for (int64_t offset = 0; offset < w.byte_size(); offset += inputs * columns * width) {
      kernels::transpose_2d(w.bytes() + offset, columns, rows.bytes() + offset, inputs, inputs,
                            columns, width);
    }
    return rows;
  }

  // One group of one image.
  template <class T>
  void run_group(RunContext& context, const T* rows, int64_t part) const {
    const State& state = context.state<State>();
    const int64_t inputs = context.input(0).dim(1) / groups_;
    const int64_t outputs = context.input(1).dim(1);
    const int64_t taps = tap_count(state.window);
    const int64_t pixels = output_pixels(state.window);
    const int64_t y_pixels = input_pixels(state.window);
    const T* x = context.input(0).data<T>() + part * inputs * pixels;
    const T* bias = context.has_input(2) ? context.input(2).data<T>() : nullptr;
    kernels::PackedMatrix panels;
    if constexpr (std::is_same_v<T, float>) {
      panels = kernels::pack_float_panels(kernels::MatrixView::dense(x, inputs, pixels),
                                          context.scratch(state.panels), context.threads());
    }
    context.threads().for_each(ceil_div(outputs, state.block), [&](int64_t task, int worker) {
      const int64_t first = task * state.block;
      const int64_t count = std::min(state.block, outputs - first);
      const int64_t channel = part % groups_ * outputs + first;
      const T* weights = rows + channel * taps * inputs;
      T* planes = reinterpret_cast<T*>(context.scratch(state.planes) + worker * state.block_bytes);
      if constexpr (std::is_same_v<T, float>) {
        kernels::gemm(weights, inputs, count * taps, panels, planes, pixels);
      } else {
        multiply<T>({weights, inputs}, {x, pixels}, planes, count * taps, inputs, pixels);
      }
      for (int64_t index = 0; index < count; ++index) {
        T* y = context.output(0).data<T>() + (part * outputs + first + index) * y_pixels;
        std::fill_n(y, y_pixels, bias != nullptr ? bias[channel + index] : T{0});
        if (pixels > 0) scatter(state.window, planes + index * taps * pixels, y);
      }
    });
  }

  template <class T>
  static void scatter(const Window& window, const T* planes, T* y) {
    const WindowAxis along = window.back();
    const int64_t pixels = output_pixels(window);
    for (int64_t line = 0; line < pixels / along.output; ++line) {
      for_each_source_line(window, line, [&, along](int64_t kernel_line, int64_t y_line) {
        for (int64_t tap = 0; tap < along.kernel; ++tap) {
          const T* terms =
              planes + (kernel_line * along.kernel + tap) * pixels + line * along.output;
          T* sums = y + y_line * along.input;
          const int64_t end = along.positions_below(tap, along.input);
          for (int64_t position = along.positions_below(tap, 0); position < end; ++position)
            sums[along.source(position, tap)] += terms[position];
        }
      });
    }
  }

  TransposedShapes shapes_;
  int64_t groups_;
  Tensor rows_;
};

SARD_OPERATORS({.name = "ConvTranspose",
                .signature = "X:T, W:T, B?:T -> Y:T",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "auto_pad:string, dilations:ints, group:int, kernel_shape:ints, "
                              "output_padding:ints, output_shape:ints, pads:ints, strides:ints",
                .traits = kWidensHalves,
                .create = make<ConvTranspose>})

}  // namespace sard::ops::conv_transpose_op

#include "ops/signal/fft.h"
#include "registry/operator.h"

namespace sard::ops::stft_op {

class Stft final : public Operator {
 public:
  explicit Stft(const NodeInfo& node) : onesided_(node.attributes.get_flag("onesided", true)) {}

  void infer(ShapeContext& context) const override {
    // PyTorch's exporters leave out the last axis of a real signal.
    Dims signal = context.shape(0);
    SARD_REQUIRE(signal.rank() == 2 || signal.rank() == 3,
                 "signal must have 2 or 3 axes, but has shape {}", signal);
    if (signal.rank() == 2) signal.push_back(1);
    require_real_or_complex(signal);
    SARD_REQUIRE(!onesided_ || signal[2].may_be(1), "a one-sided transform takes a real signal");
    context.set_shape(0, {signal[0], Dim(), Dim(), 2});
    Dim length = context.has_input(2) ? context.shape(2, 1, "window")[0] : signal[1];
    if (context.has_input(3)) {
      const Dim given = to_integer(context.value(3), "frame_length");
      length = context.has_input(2) ? unify(given, length, "frame_length and the window's length")
                                    : given;
    }
    const int64_t step = to_integer(context.value(1), "frame_step");
    SARD_REQUIRE(step > 0, "frame_step must be positive, but is {}", step);
    SARD_REQUIRE(!length.known() || length.value() > 0,
                 "a frame's length must be positive, but is {}", length);
    const Dim slack = signal[1] - length;
    SARD_REQUIRE(!slack.known() || slack.value() >= 0,
                 "a frame of {} samples is longer than the signal", length);
    context.set_shape(0, {signal[0], slack / step + 1, onesided_ ? length / 2 + 1 : length, 2});
  }

  void prepare(PrepareContext& context) const override {
    int64_t length = context.has_input(2) ? context.input(2).size() : context.input(0).dim(1);
    if (context.has_input(3)) length = to_integer(context.input(3), "frame_length");
    dispatch<float, double>(context.input(0).type(), [&]<class T>() {
      context.state<LineTransforms<T>>().prepare(context, length);
    });
  }

  void run(RunContext& context) const override {
    dispatch<float, double>(context.input(0).type(), [&]<class T>() { transform<T>(context); });
  }

 private:
  template <class T>
  static void transform(RunContext& context) {
    using Complex = std::complex<T>;
    const auto& transforms = context.state<LineTransforms<T>>();
    const Tensor& signal = context.input(0);
    Tensor& output = context.output(0);
    const T* window = context.has_input(2) ? context.input(2).data<T>() : nullptr;
    const int64_t step = to_integer(context.input(1), "frame_step");
    const int64_t parts = signal.rank() == 3 ? signal.dim(2) : 1;
    const int64_t frames = output.dim(1);
    const int64_t bins = output.dim(2);
    const auto load = [&](int64_t line, Complex* data) {
      const T* x =
          signal.data<T>() + (line / frames * signal.dim(1) + line % frames * step) * parts;
      for (int64_t at = 0; at < transforms.length(); ++at) {
        const T weight = window != nullptr ? window[at] : 1;
        data[at] = {x[at * parts] * weight, parts == 2 ? x[at * 2 + 1] * weight : 0};
      }
    };
    const auto store = [&](int64_t line, const Complex* data) {
      std::copy_n(reinterpret_cast<const T*>(data), bins * 2, output.data<T>() + line * bins * 2);
    };
    transforms.run(context, signal.dim(0) * frames, parts == 1, load, store);
  }

  bool onesided_;
};

SARD_OPERATORS({.name = "STFT",
                .since = 17,
                .signature = "signal:T1, frame_step:T2, window?:T1, frame_length?:T2 -> output:T1",
                .types = {{{"T1", kFloatTypes}, {"T2", kIndexTypes}}},
                .attributes = "onesided:int",
                .shape_inputs = inputs_at(1, 3),
                .traits = kWidensHalves,
                .create = make<Stft>})

}  // namespace sard::ops::stft_op

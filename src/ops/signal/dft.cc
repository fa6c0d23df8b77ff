#include "ops/signal/fft.h"
#include "registry/operator.h"

namespace sard::ops::dft_op {

template <class T>
struct Plan {
  int axis = 0;
  LineTransforms<T> transforms;
};

class Dft final : public Operator {
 public:
  explicit Dft(const NodeInfo& node)
      : axis_(node.opset < 20 ? node.attributes.get_int("axis", 1) : -2),
        inverse_(node.attributes.get_flag("inverse")),
        onesided_(node.attributes.get_flag("onesided")) {}

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(0);
    require_real_or_complex(shape);
    SARD_REQUIRE(!onesided_ || shape.back().may_be(inverse_ ? 2 : 1),
                 "a one-sided transform takes a {} input", inverse_ ? "complex" : "real");
    context.set_shape(0, Dims::filled(shape.rank(), Dim()));
    const int axis = signal_axis(context.has_input(2) ? &context.value(2) : nullptr, shape.rank());
    const Dim length =
        signal_length(context.has_input(1) ? &context.value(1) : nullptr, shape[axis]);
    shape[axis] = onesided_ && !inverse_ ? length / 2 + 1 : length;
    shape.back() = onesided_ && inverse_ ? 1 : 2;
    context.set_shape(0, shape);
  }

  void prepare(PrepareContext& context) const override {
    const Tensor& input = context.input(0);
    dispatch<float, double>(input.type(), [&]<class T>() {
      auto& plan = context.state<Plan<T>>();
      plan.axis = signal_axis(context.optional_input(2), input.rank());
      plan.transforms.prepare(
          context, signal_length(context.optional_input(1), input.dim(plan.axis)).value());
    });
  }

  void run(RunContext& context) const override {
    dispatch<float, double>(context.input(0).type(), [&]<class T>() { transform<T>(context); });
  }

 private:
  int signal_axis(const Tensor* given, int rank) const {
    const int axis = normalize_axis(given != nullptr ? to_integer(*given, "axis") : axis_, rank);
    SARD_REQUIRE(axis < rank - 1, "the last axis holds the parts of a number, not a signal");
    return axis;
  }

  Dim signal_length(const Tensor* given, Dim size) const {
    Dim length = onesided_ && inverse_ ? (size - 1) * 2 : size;
    if (given != nullptr) length = to_integer(*given, "dft_length");
    SARD_REQUIRE(!length.known() || length.value() > 0,
                 "the transform's length must be positive, but is {}", length);
    return length;
  }

  template <class T>
  void transform(RunContext& context) const {
    using Complex = std::complex<T>;
    const auto& plan = context.state<Plan<T>>();
    const Tensor& input = context.input(0);
    Tensor& output = context.output(0);
    const int64_t length = plan.transforms.length();
    const int64_t inner = product(input.shape(), plan.axis + 1, input.rank() - 1);
    const int64_t in_parts = input.shape().back();
    const int64_t out_parts = output.shape().back();
    const int64_t in_size = input.dim(plan.axis);
    const int64_t out_size = output.dim(plan.axis);
    const bool mirrored = onesided_ && inverse_;
    const int64_t used = std::min(in_size, mirrored ? length / 2 + 1 : length);
    // The inverse transform is the forward one between two conjugations.
    const T sign = inverse_ ? -1 : 1;
    const T scale = inverse_ ? 1 / static_cast<T>(length) : 1;
    const auto load = [&](int64_t line, Complex* data) {
      const T* x = input.data<T>() + (line / inner * in_size * inner + line % inner) * in_parts;
      for (int64_t at = 0; at < used; ++at) {
        const T* number = x + at * inner * in_parts;
        data[at] = {number[0], in_parts == 2 ? sign * number[1] : 0};
      }
      std::fill(data + used, data + length, 0);
      for (int64_t at = 1; mirrored && at < length - at; ++at)
        data[length - at] = std::conj(data[at]);
    };
    const auto store = [&](int64_t line, const Complex* data) {
      T* y = output.data<T>() + (line / inner * out_size * inner + line % inner) * out_parts;
      for (int64_t at = 0; at < out_size; ++at) {
        T* number = y + at * inner * out_parts;
        number[0] = data[at].real() * scale;
        if (out_parts == 2) number[1] = data[at].imag() * sign * scale;
      }
    };
    plan.transforms.run(context, output.size() / out_size / out_parts, in_parts == 1, load, store);
  }

  int64_t axis_;
  bool inverse_;
  bool onesided_;
};

SARD_OPERATORS({.name = "DFT",
                .since = 17,
                .signature = "input:T1, dft_length?:T2 -> output:T1",
                .types = {{{"T1", kFloatTypes}, {"T2", kIndexTypes}}},
                .attributes = "axis:int, inverse:int, onesided:int",
                .shape_inputs = inputs_at(1),
                .traits = kWidensHalves,
                .create = make<Dft>},
               {.name = "DFT",
                .since = 20,
                .signature = "input:T1, dft_length?:T2, axis?:int64 -> output:T1",
                .types = {{{"T1", kFloatTypes}, {"T2", kIndexTypes}}},
                .attributes = "inverse:int, onesided:int",
                .shape_inputs = inputs_at(1, 2),
                .traits = kWidensHalves,
                .create = make<Dft>})

}  // namespace sard::ops::dft_op

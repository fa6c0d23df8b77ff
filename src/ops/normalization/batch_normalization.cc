#include <cmath>

#include "kernels/reduce/normalize.h"
#include "ops/normalization/normalization_attributes.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::batch_normalization_op {

class BatchNormalization final : public Operator {
 public:
  explicit BatchNormalization(const NodeInfo& node)
      : attributes_(node),
        momentum_(node.attributes.get_float("momentum", 0.9F)),
        per_channel_(node.attributes.get_flag("spatial", true)) {
    SARD_REQUIRE(attributes_.trains || node.output_count == 1,
                 "the node has {} outputs, but outside training there is only Y",
                 node.output_count);
  }

  void infer(ShapeContext& context) const override {
    const Dims x = context.shape(0);
    context.set_shape(0, x);
    SARD_REQUIRE(!x.empty(), "X must have a batch axis");
    const Dims statistic = x.rank() == 1 ? Dims{1} : per_channel_ ? Dims{x[1]} : x.from(1);
    for (size_t index = 1; index <= 4; ++index) {
      context.set_shape(index, statistic);
      SARD_REQUIRE(!context.has_shape(index) || may_be_equal(context.shape(index), statistic),
                   "input {} must have shape {}, but has {}", index, statistic,
                   context.shape(index));
    }
  }

  void run(RunContext& context) const override {
    dispatch<float, double>(context.input(0).type(), [&]<class T>() { run_as<T>(context); });
  }

 private:
  enum Input : size_t { kScale = 1, kBias, kMean, kVariance };

  template <class T>
  void run_as(RunContext& context) const {
    const Tensor& x = context.input(0);
    const auto doubles = [&](Input input) {
      return converted(context.input(input), DType::kFloat64);
    };
    const Tensor scale = doubles(kScale);
    const Tensor bias = doubles(kBias);
    Tensor mean = doubles(kMean);
    Tensor variance = doubles(kVariance);
    const int64_t channels = scale.size();
    if (channels == 0) return;
    const int64_t pixels = product(x.shape(), 1, x.rank()) / channels;
    if (attributes_.trains) train(context, x.data<T>(), pixels, mean, variance);
    if (x.size() == 0) return;
    const Array<T> centers(channels);
    const Array<T> factors(channels);
    for (int64_t channel = 0; channel < channels; ++channel) {
      centers[channel] = static_cast<T>(mean.data<double>()[channel]);
      factors[channel] =
          static_cast<T>(scale.data<double>()[channel] /
                         std::sqrt(variance.data<double>()[channel] + attributes_.epsilon));
    }
    T* y = context.output(0).data<T>();
    if (pixels == 1) {
      const Tensor shifts = converted(bias, kDTypeOf<T>);
      context.threads().for_range(x.dim(0), rows_per_task(channels), [&](int64_t row, int64_t end) {
        for (; row < end; ++row) {
          normalize_row(x.data<T>() + row * channels, centers.data(), factors.data(),
                        shifts.data<T>(), y + row * channels, channels);
        }
      });
      return;
    }
    context.threads().for_range(
        x.dim(0) * channels, rows_per_task(pixels), [&](int64_t first, int64_t last) {
          for (int64_t plane = first, channel = first % channels; plane < last; ++plane) {
            const T center = centers[channel];
            const T factor = factors[channel];
            const auto shift = static_cast<T>(bias.data<double>()[channel]);
            const T* from = x.data<T>() + plane * pixels;
            if constexpr (std::is_same_v<T, float>) {
              kernels::standardize(from, y + plane * pixels, pixels, center, factor, shift);
            } else {
              std::transform(from, from + pixels, y + plane * pixels,
                             [=](T value) { return (value - center) * factor + shift; });
            }
            channel = channel + 1 < channels ? channel + 1 : 0;
          }
        });
  }

  template <class T>
  static void normalize_row(const T* x, const T* centers, const T* factors, const T* shifts, T* y,
                            int64_t count) {
    for (int64_t at = 0; at < count; ++at) y[at] = (x[at] - centers[at]) * factors[at] + shifts[at];
  }

  // Writes the statistics' outputs, and replaces the running ones by the batch's own.
  template <class T>
  void train(RunContext& context, const T* x, int64_t pixels, Tensor& mean,
             Tensor& variance) const {
    const int64_t batch = context.input(0).dim(0);
    const int64_t channels = mean.size();
    const auto average = [&](const auto& term) {
      Tensor averages = Tensor::zeros(DType::kFloat64, mean.shape());
      for (int64_t plane = 0; pixels > 0 && plane < batch * channels; ++plane) {
        double& sum = averages.data<double>()[plane % channels];
        for (const T value : std::span(x + plane * pixels, pixels))
          sum += term(value, plane % channels);
      }
      for (double& sum : averages.elements<double>()) sum /= static_cast<double>(batch * pixels);
      return averages;
    };
    const Tensor own_mean = average([](double value, int64_t) { return value; });
    const Tensor own_variance = average([&](double value, int64_t channel) {
      return std::pow(value - own_mean.data<double>()[channel], 2);
    });
    write_blend(context.optional_output(1), mean, own_mean, momentum_);
    write_blend(context.optional_output(2), variance, own_variance, momentum_);
    write_blend(context.optional_output(3), own_mean, own_mean, 0);
    write_blend(context.optional_output(4), own_variance, own_variance, 0);
    mean = own_mean;
    variance = own_variance;
  }

  static void write_blend(Tensor* output, const Tensor& old, const Tensor& fresh, double momentum) {
    for (int64_t index = 0; output != nullptr && index < output->size(); ++index) {
      const double blend =
          old.data<double>()[index] * momentum + fresh.data<double>()[index] * (1 - momentum);
      convert_elements(DType::kFloat64, &blend, output->type(),
                       output->bytes() + index * element_size(output->type()), 1);
    }
  }

  BatchNormalizationAttributes attributes_;
  double momentum_;
  bool per_channel_;
};

SARD_OPERATORS({.name = "BatchNormalization",
                .signature = "X:T, scale:T, B:T, mean:T, var:T -> "
                             "Y:T, mean?:T, var?:T, saved_mean?:T, saved_var?:T",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "epsilon:float, momentum:float, is_test:int, spatial:int",
                .traits = kWidensHalves,
                .create = make<BatchNormalization>},
               {.name = "BatchNormalization",
                .since = 14,
                .signature = "X:T, scale:T1, B:T1, input_mean:T2, input_var:T2 -> "
                             "Y:T, running_mean?:T2, running_var?:T2",
                .types = {{{"T", kFloatTypes}, {"T1", kFloatTypes}, {"T2", kFloatTypes}}},
                .attributes = "epsilon:float, momentum:float, training_mode:int",
                .traits = kWidensHalves,
                .create = make<BatchNormalization>})

}  // namespace sard::ops::batch_normalization_op

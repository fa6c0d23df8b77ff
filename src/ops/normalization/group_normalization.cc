// GroupNormalization, and InstanceNormalization, where each channel is a group.
#include <cmath>

#include "kernels/reduce/normalize.h"
#include "ops/normalization/normalization_attributes.h"
#include "registry/operator.h"

namespace sard::ops::group_normalization_op {

using kernels::moments;

struct DoubleMoments {
  double mean = 0;
  double variance = 0;
};

DoubleMoments moments(const double* input, int64_t count) {
  DoubleMoments result;
  for (int64_t index = 0; index < count; ++index) result.mean += input[index];
  result.mean /= static_cast<double>(count);
  for (int64_t index = 0; index < count; ++index) {
    result.variance += (input[index] - result.mean) * (input[index] - result.mean);
  }
  result.variance /= static_cast<double>(count);
  return result;
}

class GroupNormalization final : public Operator {
 public:
  explicit GroupNormalization(const NodeInfo& node) : attributes_(node) {}

  void infer(ShapeContext& context) const override {
    const Dims shape = context.shape(0);
    context.set_shape(0, shape);
    SARD_REQUIRE(shape.rank() >= 2, "the input must have a batch axis and a channel axis");
    SARD_REQUIRE(
        attributes_.groups == 0 || !shape[1].known() || shape[1].value() % attributes_.groups == 0,
        "{} channels do not divide into {} groups", shape[1], attributes_.groups);
    const Dim length = attributes_.parameters_per_group ? Dim(attributes_.groups) : shape[1];
    for (const size_t index : {1, 2}) {
      SARD_REQUIRE(context.shape(index, 1, "scale and bias")[0].may_be(length),
                   "scale and bias must have one element per {}",
                   attributes_.parameters_per_group ? "group" : "channel");
    }
  }

  void run(RunContext& context) const override {
    dispatch<float, double>(context.input(0).type(), [&]<class T>() { normalize<T>(context); });
  }

 private:
  template <class T>
  void normalize(RunContext& context) const {
    const Tensor& input = context.input(0);
    const int64_t groups = attributes_.groups > 0 ? attributes_.groups : input.dim(1);
    const int64_t channels = input.dim(1) / groups;
    const int64_t plane = input.size() / input.dim(0) / input.dim(1);
    const int64_t size = channels * plane;
    const T* scale = context.input(1).data<T>();
    const T* bias = context.input(2).data<T>();
    context.threads().for_range(
        input.dim(0) * groups, rows_per_task(size), [&](int64_t first, int64_t last) {
          for (int64_t row = first; row < last; ++row) {
            const T* x = input.data<T>() + row * size;
            T* y = context.output(0).data<T>() + row * size;
            const auto [mean, variance] = moments(x, size);
            const T inverse_deviation = 1 / std::sqrt(variance + attributes_.epsilon);
            const int64_t group = row % groups;
            for (int64_t channel = 0; channel < channels; ++channel, x += plane, y += plane) {
              const int64_t parameter =
                  attributes_.parameters_per_group ? group : group * channels + channel;
              const T factor = scale[parameter] * inverse_deviation;
              const T shift = bias[parameter];
              for (int64_t at = 0; at < plane; ++at) y[at] = (x[at] - mean) * factor + shift;
            }
          }
        });
  }

  GroupNormalizationAttributes attributes_;
};

SARD_OPERATORS({.name = "InstanceNormalization",
                .signature = "input:T, scale:T, B:T -> output:T",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "epsilon:float",
                .traits = kWidensHalves,
                .create = make<GroupNormalization>},
               {.name = "GroupNormalization",
                .since = 18,
                .signature = "X:T, scale:T, bias:T -> Y:T",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "epsilon:float, num_groups:int, stash_type:int",
                .traits = kWidensHalves,
                .create = make<GroupNormalization>})

}  // namespace sard::ops::group_normalization_op

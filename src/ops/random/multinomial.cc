#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/common/arithmetic.h"
#include "ops/random/random_source.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::multinomial_op {

// Turns log-probabilities into running totals of weights. Infinite ones share all the weight.
void accumulate_weights(std::span<double> values, int64_t row) {
  const double peak = std::accumulate(values.begin(), values.end(), values[0], larger<double>);
  SARD_REQUIRE(peak > -INFINITY, "row {} has a NaN, or no class that can be drawn", row);
  double total = 0;
  for (double& value : values) {
    total += value == peak ? 1 : std::exp(value - peak);
    value = total;
  }
}

class Multinomial final : public Operator {
 public:
  explicit Multinomial(const NodeInfo& node)
      : source_(node.attributes),
        type_(node.attributes.get_dtype("dtype", DType::kInt32)),
        samples_(node.attributes.get_int("sample_size", 1)) {
    SARD_REQUIRE(samples_ >= 0, "sample_size must not be negative, but is {}", samples_);
  }

  void infer(ShapeContext& context) const override {
    context.set_type(0, {type_});
    const Dims shape = context.shape(0, 2, "input");
    context.set_shape(0, {shape[0], samples_});
    SARD_REQUIRE(!shape[1].is(0) || (shape[0] * samples_).may_be(0),
                 "there are no classes to draw from");
  }

  void prepare(PrepareContext& context) const override {
    context.state<Scratch<double>>() = context.reserve<double>(context.input(0).dim(1));
  }

  void run(RunContext& context) const override {
    const Draws draws = source_.next_run();
    const Tensor& input = context.input(0);
    const int64_t classes = input.dim(1);
    const std::span totals(context.scratch(context.state<Scratch<double>>()), classes);
    for (int64_t row = 0; row < input.dim(0); ++row) {
      convert_elements(input.type(), input.bytes() + row * classes * element_size(input.type()),
                       DType::kFloat64, totals.data(), classes);
      accumulate_weights(totals, row);
      dispatch<int32_t, int64_t>(type_, [&]<class T>() {
        for (int64_t index = row * samples_; index < (row + 1) * samples_; ++index) {
          // Above zero and at most the total, so that a class of no weight is never the first.
          const double point = (1 - draws.uniform(index)) * totals.back();
          context.output(0).data<T>()[index] =
              static_cast<T>(std::ranges::lower_bound(totals, point) - totals.begin());
        }
      });
    }
  }

 private:
  RandomSource source_;
  DType type_;
  int64_t samples_;
};

SARD_OPERATORS({.name = "Multinomial",
                .since = 7,
                .signature = "input:T1 -> output:T2",
                .types = {{{"T1", kFloatTypes}, {"T2", kIndexTypes}}},
                .attributes = "dtype:int, sample_size:int, seed:float",
                .traits = kImpure,
                .create = make<Multinomial>})

}  // namespace sard::ops::multinomial_op

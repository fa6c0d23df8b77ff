#include <cmath>
#include <numeric>

#include "registry/operator.h"

namespace sard::ops::mean_variance_normalization_op {

struct Plan {
  Shape shape;    // with neighbouring axes of one kind merged
  Shape strides;  // among the statistics: 0 along a reduced axis
  int64_t statistics = 1;
  Scratch<double> means;
  Scratch<double> factors;
};

// Calls visit(element, statistic) for the first element of each row of the last axis.
template <class Visit>
void for_each_row(const Plan& plan, const Visit& visit) {
  const int last = plan.shape.rank() - 1;
  const int64_t rows = product(plan.shape, 0, last);
  for (int64_t row = 0; row < rows; ++row) {
    int64_t statistic = 0;
    for (int64_t axis = last - 1, rest = row; axis >= 0; rest /= plan.shape[axis--]) {
      statistic += rest % plan.shape[axis] * plan.strides[axis];
    }
    visit(row * plan.shape[last], statistic);
  }
}

// Adds term(element, mean) of each element to its statistic's sum.
template <class T, class Term>
void add_terms(const Plan& plan, const T* input, const double* means, double* sums,
               const Term& term) {
  constexpr int64_t kPartialSums = 8;
  const int64_t length = plan.shape.back();
  std::fill_n(sums, plan.statistics, 0.0);
  for_each_row(plan, [&](int64_t first, int64_t statistic) {
    const T* x = input + first;
    if (plan.strides.back() != 0) {
      for (int64_t at = 0; at < length; ++at)
        sums[statistic + at] += term(x[at], means[statistic + at]);
      return;
    }
    const double mean = means[statistic];
    std::array<double, kPartialSums> partial{};
    int64_t at = 0;
    for (; at + kPartialSums <= length; at += kPartialSums) {
#pragma GCC unroll 8
      for (int64_t lane = 0; lane < kPartialSums; ++lane) partial[lane] += term(x[at + lane], mean);
    }
    for (; at < length; ++at) sums[statistic] += term(x[at], mean);
    sums[statistic] += std::reduce(partial.begin(), partial.end());
  });
}

template <class T>
void rescale(const Plan& plan, const T* x, const double* means, const double* factors,
             T* __restrict y) {
  const int64_t length = plan.shape.back();
  for_each_row(plan, [&](int64_t first, int64_t statistic) {
    if (plan.strides.back() != 0) {
      for (int64_t at = 0; at < length; ++at) {
        y[first + at] =
            static_cast<T>((x[first + at] - means[statistic + at]) * factors[statistic + at]);
      }
      return;
    }
    const auto mean = static_cast<T>(means[statistic]);
    const auto factor = static_cast<T>(factors[statistic]);
    // Makes up for the rounding of the mean.
    const auto shift = static_cast<T>((mean - means[statistic]) * factors[statistic]);
    for (int64_t at = first; at < first + length; ++at) y[at] = (x[at] - mean) * factor + shift;
  });
}

class MeanVarianceNormalization final : public Operator {
 public:
  explicit MeanVarianceNormalization(const NodeInfo& node)
      : axes_(node.attributes.has("axes") ? node.attributes.get_ints("axes") : Ints{0, 2, 3}),
        epsilon_(node.attributes.get_float("epsilon", 1e-9F)) {}

  void infer(ShapeContext& context) const override {
    const Dims shape = context.shape(0);
    context.set_shape(0, shape);
    for (const int64_t axis : axes_) normalize_axis(axis, shape.rank());
  }

  void prepare(PrepareContext& context) const override {
    const Shape& shape = context.input(0).shape();
    auto reduced = AxisList<bool>::filled(shape.rank(), axes_.empty());
    for (const int64_t axis : axes_) reduced[normalize_axis(axis, shape.rank())] = true;
    Plan& plan = context.state<Plan>() = {};
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      if (axis + 1 == shape.rank() || reduced[axis] != reduced[axis + 1]) {
        plan.shape.insert(0, 1);
        plan.strides.insert(0, reduced[axis] ? 0 : plan.statistics);
      }
      plan.shape[0] *= shape[axis];
      if (!reduced[axis]) plan.statistics *= shape[axis];
    }
    if (shape.empty()) plan.shape = plan.strides = {1};
    plan.means = context.reserve<double>(plan.statistics);
    plan.factors = context.reserve<double>(plan.statistics);
  }

  void run(RunContext& context) const override {
    const Plan& plan = context.state<Plan>();
    const Tensor& input = context.input(0);
    const double count = static_cast<double>(input.size()) / static_cast<double>(plan.statistics);
    double* means = context.scratch(plan.means);
    double* factors = context.scratch(plan.factors);
    dispatch<float, double>(input.type(), [&]<class T>() {
      const T* x = input.data<T>();
      add_terms(plan, x, means, means, [](double element, double) { return element; });
      for (int64_t group = 0; group < plan.statistics; ++group) means[group] /= count;
      add_terms(plan, x, means, factors,
                [](double element, double mean) { return (element - mean) * (element - mean); });
      for (int64_t group = 0; group < plan.statistics; ++group) {
        factors[group] = 1 / (std::sqrt(factors[group] / count) + epsilon_);
      }
      rescale(plan, x, means, factors, context.output(0).data<T>());
    });
  }

 private:
  Ints axes_;
  float epsilon_;
};

SARD_OPERATORS({.name = "MeanVarianceNormalization",
                .since = 9,
                .signature = "X:T -> Y:T",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "axes:ints, epsilon:float",
                .traits = kWidensHalves,
                .create = make<MeanVarianceNormalization>})

}  // namespace sard::ops::mean_variance_normalization_op

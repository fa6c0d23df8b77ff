// NegativeLogLikelihoodLoss, and SoftmaxCrossEntropyLoss, which is the same after a log-softmax.
#include <cmath>
#include <numeric>

#include "kernels/elementwise/elementwise.h"
#include "kernels/reduce/reduce.h"
#include "registry/operator.h"

namespace sard::ops::classification_loss_op {

enum class Reduction : uint8_t { kMean, kSum, kNone };

// Writes exp(score - largest score), and returns that score and the sum of the terms.
std::pair<float, float> exponentiate(const float* scores, float* terms, int64_t count) {
  float largest = 0;
  float sum = 0;
  kernels::fold_rows(kernels::Fold::kMaximum, scores, &largest, 1, count);
  kernels::apply_binary(kernels::Binary::kSubtract, scores, largest, terms, count);
  kernels::apply_unary(kernels::Unary::kExp, terms, terms, count);
  kernels::fold_rows(kernels::Fold::kSum, terms, &sum, 1, count);
  return {largest, sum};
}

std::pair<double, double> exponentiate(const double* scores, double* terms, int64_t count) {
  const double largest = *std::max_element(scores, scores + count);
  for (int64_t at = 0; at < count; ++at) terms[at] = std::exp(scores[at] - largest);
  return {largest, std::accumulate(terms, terms + count, 0.0)};
}

template <class T>
void log_softmax(const T* scores, T* output, int64_t classes, int64_t stride, T* line) {
  for (int64_t at = 0; stride > 1 && at < classes; ++at) line[at] = scores[at * stride];
  const auto [largest, sum] = exponentiate(stride > 1 ? line : scores, line, classes);
  T excess = std::log(sum);
  if (sum < T{1.5}) {
    // The largest score's term, which is 1, stays out of the sum, so that tiny losses keep their
    // digits.
    double rest = 0;
    for (int64_t at = 0; at < classes; ++at) rest += line[at] < T{0.75} ? line[at] : 0;
    excess = static_cast<T>(std::log1p(rest));
  }
  if (stride == 1) {
    for (int64_t at = 0; at < classes; ++at) output[at] = scores[at] - largest - excess;
  } else {
    for (int64_t at = 0; at < classes * stride; at += stride)
      output[at] = scores[at] - largest - excess;
  }
}

struct Plan {
  Scratch<double> lines;  // one per worker
  Scratch<std::byte> log_probabilities;
};

class ClassificationLoss final : public Operator {
 public:
  explicit ClassificationLoss(const NodeInfo& node)
      : takes_scores_(node.definition.name == "SoftmaxCrossEntropyLoss"),
        reduction_(node.attributes.get_choice<Reduction>("reduction", {"mean", "sum", "none"})) {
    if (node.attributes.has("ignore_index")) ignored_ = node.attributes.get_int("ignore_index");
  }

  void infer(ShapeContext& context) const override {
    context.set_shape(0, reduction_ == Reduction::kNone ? context.shape(1) : Dims{});
    Dims shape = context.shape(0);
    context.set_shape(1, shape);
    SARD_REQUIRE(shape.rank() >= 2, "the first input must have a batch axis and a class axis");
    if (context.has_input(2)) {
      unify(context.shape(2, 1, "the weights")[0], shape[1], "the numbers of weights and classes");
    }
    shape.erase(1);
    SARD_REQUIRE(may_be_equal(context.shape(1), shape), "the labels must have shape {}", shape);
  }

  void prepare(PrepareContext& context) const override {
    const Tensor& scores = context.input(0);
    Plan& plan = context.state<Plan>() = {};
    if (!takes_scores_ || scores.size() == 0) return;
    plan.lines = context.reserve<double>(checked_mul(scores.dim(1), context.threads().count()));
    if (!context.has_output(1)) {
      plan.log_probabilities = context.reserve<std::byte>(scores.byte_size());
    }
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    dispatch<float, double>(input.type(), [&]<class T>() {
      const T* values =
          takes_scores_ && input.size() > 0 ? log_probabilities<T>(context) : input.data<T>();
      if (context.has_output(0)) add_losses(context, values);
    });
  }

 private:
  template <class T>
  static const T* log_probabilities(RunContext& context) {
    const Plan& plan = context.state<Plan>();
    const Tensor& scores = context.input(0);
    T* output = context.has_output(1)
                    ? context.output(1).data<T>()
                    : reinterpret_cast<T*>(context.scratch(plan.log_probabilities));
    const int64_t classes = scores.dim(1);
    const int64_t inner = product(scores.shape(), 2, scores.rank());
    const int64_t lines = scores.dim(0) * inner;
    const int64_t grain = rows_per_task(4 * classes);
    context.threads().for_each(ceil_div(lines, grain), [&](int64_t task, int worker) {
      T* line = reinterpret_cast<T*>(context.scratch(plan.lines) + worker * classes);
      for (int64_t at = task * grain; at < std::min(lines, (task + 1) * grain); ++at) {
        const int64_t offset = at / inner * classes * inner + at % inner;
        log_softmax(scores.data<T>() + offset, output + offset, classes, inner, line);
      }
    });
    return output;
  }

  template <class T>
  void add_losses(RunContext& context, const T* values) const {
    const Tensor& labels = context.input(1);
    const int64_t classes = context.input(0).dim(1);
    const int64_t inner = product(labels.shape(), 1, labels.rank());
    const T* weights = context.has_input(2) ? context.input(2).data<T>() : nullptr;
    T* output = context.output(0).data<T>();
    double total = 0;
    double total_weight = 0;
    for (int64_t at = 0; at < labels.size(); ++at) {
      const int64_t label =
          labels.type() == DType::kInt32 ? labels.data<int32_t>()[at] : labels.data<int64_t>()[at];
      T loss = 0;
      if (label != ignored_) {
        SARD_REQUIRE(label >= 0 && label < classes, "label {} is out of range for {} classes",
                     label, classes);
        const T weight = weights != nullptr ? weights[label] : 1;
        loss = -values[(at / inner * classes + label) * inner + at % inner] * weight;
        total_weight += weight;
      }
      total += loss;
      if (reduction_ == Reduction::kNone) output[at] = loss;
    }
    if (reduction_ == Reduction::kSum) *output = static_cast<T>(total);
    if (reduction_ == Reduction::kMean) *output = static_cast<T>(total / total_weight);
  }

  bool takes_scores_;
  Reduction reduction_;
  std::optional<int64_t> ignored_;
};

SARD_OPERATORS({.name = "NegativeLogLikelihoodLoss",
                .since = 12,
                .signature = "input:T, target:Tind, weight?:T -> loss:T",
                .types = {{{"T", kFloatTypes}, {"Tind", kIndexTypes}}},
                .attributes = "ignore_index:int, reduction:string",
                .traits = kWidensHalves,
                .create = make<ClassificationLoss>},
               {.name = "SoftmaxCrossEntropyLoss",
                .since = 12,
                .signature = "scores:T, labels:Tind, weights?:T -> output:T, log_prob?:T",
                .types = {{{"T", kFloatTypes}, {"Tind", kIndexTypes}}},
                .attributes = "ignore_index:int, reduction:string",
                .traits = kWidensHalves,
                .create = make<ClassificationLoss>})

}  // namespace sard::ops::classification_loss_op

#include <cmath>

#include "ops/ml/ml_attributes.h"
#include "ops/ml/sparse_rows.h"

namespace sard::ops::normalizer_op {

enum class Norm { kMax, kL1, kL2 };

Norm norm_of(const NodeInfo& node) {
  return node.attributes.get_choice<Norm>("norm", {"MAX", "L1", "L2"});
}

// Several sums, so that none waits for another.
template <class Term>
double sum_of(int64_t count, const Term& term) {
  constexpr int kSums = 4;
  double sums[kSums] = {};
  int64_t at = 0;
  for (; at + kSums <= count; at += kSums) {
    for (int lane = 0; lane < kSums; ++lane) sums[lane] += term(at + lane);
  }
  for (; at < count; ++at) sums[0] += term(at);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// What a row of `count` elements is multiplied by.
template <class Element>
double row_factor(Norm norm, int64_t count, const Element& element) {
  double divisor = 0;
  if (norm == Norm::kMax) {
    // The largest magnitude, as in scikit-learn, from which such nodes are exported.
    for (int64_t at = 0; at < count; ++at) divisor = std::max(divisor, std::abs(element(at)));
  } else if (norm == Norm::kL1) {
    divisor = sum_of(count, [&](int64_t at) { return std::abs(element(at)); });
  } else {
    divisor = std::sqrt(sum_of(count, [&](int64_t at) { return element(at) * element(at); }));
  }
  return divisor == 0 ? 1 : 1 / divisor;
}

class Normalizer final : public Operator {
 public:
  explicit Normalizer(const NodeInfo& node) : norm_(norm_of(node)) {}

  void infer(ShapeContext& context) const override {
    const Dims shape = context.shape(0);
    SARD_REQUIRE(shape.rank() == 1 || shape.rank() == 2,
                 "X must have shape [N, C] or [C], but has {}", shape);
    context.set_shape(0, shape);
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    const int64_t width = input.shape().back();
    const auto normalize = [&](int64_t first, int64_t last) {
      dispatch<float, double, int64_t, int32_t>(input.type(), [&]<class T>() {
        for (int64_t row = first; row < last; ++row) {
          const T* x = input.data<T>() + row * width;
          float* y = context.output(0).data<float>() + row * width;
          const auto element = [x](int64_t at) { return static_cast<double>(x[at]); };
          const double factor = row_factor(norm_, width, element);
          for (int64_t at = 0; at < width; ++at) y[at] = static_cast<float>(element(at) * factor);
        }
      });
    };
    context.threads().for_range(input.size() / width, rows_per_task(width), normalize);
  }

 private:
  Norm norm_;
};

// For the norms that zeros do not change.
class SparseNormalizer final : public Operator {
 public:
  explicit SparseNormalizer(const NodeInfo& node) : norm_(norm_of(node)) {}

  void infer(ShapeContext& context) const override { context.set_shape(0, context.shape(0)); }

  void run(RunContext& context) const override {
    const SparseRows rows(context.input(0), context.input(1));
    const auto normalize = [&](int64_t first, int64_t last) {
      SparseEntry* output = context.output(0).data<SparseEntry>() + rows.start(first);
      for (int64_t row = first; row < last; ++row) {
        const std::span<const SparseEntry> entries = rows[row];
        const double factor = row_factor(norm_, std::ssize(entries),
                                         [&](int64_t at) { return double{entries[at].value}; });
        for (const SparseEntry entry : entries) {
          *output++ = {entry.column, static_cast<float>(entry.value * factor)};
        }
      }
    };
    context.threads().for_range(context.input(1).size(), kSparseRowGrain, normalize);
  }

 private:
  Norm norm_;
};

std::unique_ptr<Operator> make_sparse(const NodeInfo& node) { return make<SparseNormalizer>(node); }

SARD_OPERATORS({.name = "Normalizer",
                .domain = kMlDomain,
                .signature = "X:T -> Y:float",
                .types = {{{"T", kFeatureTypes}}},
                .attributes = "norm:string",
                .create = make<Normalizer>})

}  // namespace sard::ops::normalizer_op

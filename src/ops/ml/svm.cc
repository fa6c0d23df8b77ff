// SVMClassifier and SVMRegressor, which hold LIBSVM's models.
#include <cmath>
#include <numeric>

#include "ops/ml/linear_scorer.h"
#include "ops/ml/support_vectors.h"

namespace sard::ops::svm_op {

// Finds the class probabilities p that agree best with the pairwise ones, by minimizing p'Qp under
// sum(p) = 1 (Wu, Lin and Weng, 2004). The start and the stopping rule are LIBSVM's: they show in
// the third digit. `products` is room for Qp.
void couple(const double* q, int64_t classes, double* products, double* p) {
  const auto count = static_cast<double>(classes);
  std::fill_n(p, classes, 1 / count);
  for (int64_t round = 0; round < std::max<int64_t>(100, classes); ++round) {
    double objective = 0;
    for (int64_t i = 0; i < classes; ++i) {
      products[i] = std::inner_product(p, p + classes, q + i * classes, 0.0);
      objective += p[i] * products[i];
    }
    const auto is_off = [&](double product) {
      return std::abs(product - objective) >= 0.005 / count;
    };
    if (std::isnan(objective)) std::fill_n(p, classes, objective);
    if (std::none_of(products, products + classes, is_off)) return;
    for (int64_t i = 0; i < classes; ++i) {
      const double* row = q + i * classes;
      const double step = (objective - products[i]) / row[i];
      const double shrink = 1 / (1 + step);
      objective = (objective + step * (step * row[i] + 2 * products[i])) * shrink * shrink;
      p[i] += step;
      for (int64_t j = 0; j < classes; ++j) {
        products[j] = (products[j] + step * row[j]) * shrink;
        p[j] *= shrink;
      }
    }
  }
}

// One decision per pair of classes.
class PairwiseScorer final : public Scorer {
 public:
  PairwiseScorer(const NodeInfo& node, int64_t classes, Ints starts)
      : vectors_(node, starts.back()),
        classes_(classes),
        pairs_(classes * (classes - 1) / 2),
        starts_(std::move(starts)),
        weights_(node.attributes.get_floats("coefficients")),
        biases_(node.attributes.get_floats("rho")),
        slopes_(node.attributes.get_floats("prob_a")),
        shifts_(node.attributes.get_floats("prob_b")) {
    SARD_REQUIRE(classes >= 2 && std::ssize(starts_) == classes + 1,
                 "vectors_per_class has {} entries for {} classes", starts_.size() - 1, classes);
    SARD_REQUIRE(std::ssize(weights_) == checked_mul(classes - 1, starts_.back()),
                 "there are {} coefficients, but {} classes and {} vectors need {}",
                 weights_.size(), classes, starts_.back(), (classes - 1) * starts_.back());
    SARD_REQUIRE(std::ssize(biases_) == pairs_, "rho has {} entries for {} pairs of classes",
                 biases_.size(), pairs_);
    SARD_REQUIRE(
        slopes_.size() == shifts_.size() && (slopes_.empty() || std::ssize(slopes_) == pairs_),
        "prob_a and prob_b have {} and {} entries for {} pairs of classes", slopes_.size(),
        shifts_.size(), pairs_);
  }

  void require_width(int64_t width) const override {
    require_feature_count(width, vectors_.width());
  }
  int64_t columns(int64_t /*width*/) const override { return slopes_.empty() ? pairs_ : classes_; }
  int64_t block_rows() const override { return SupportVectors::kBlockRows; }
  int64_t scratch_bytes(int64_t rows) const override {
    const int64_t doubles = rows * (pairs_ + classes_) + classes_ * (classes_ + 1);
    return checked_add(vectors_.scratch_bytes(rows), checked_mul(doubles, sizeof(double)));
  }
  bool elects() const override { return true; }

  double* score(FeatureRows& rows, std::byte* scratch, int32_t* classes) const override {
    const int64_t count = rows.count();
    auto* decisions = reinterpret_cast<double*>(scratch + vectors_.scratch_bytes(count));
    double* probabilities = decisions + count * pairs_;
    double* work = probabilities + count * classes_;
    vectors_.evaluate(rows, scratch);
    for (int64_t row = 0; row < count; ++row) std::ranges::copy(biases_, decisions + row * pairs_);
    for_each_pair([&](int64_t pair, int64_t i, int64_t j) {
      for (const auto& [own, weights_row] : {std::pair(i, j - 1), std::pair(j, i)}) {
        vectors_.add_weighted(scratch, count, &weights_[weights_row * starts_.back()], starts_[own],
                              starts_[own + 1], decisions + pair, pairs_);
      }
    });
    for (int64_t row = 0; row < count; ++row) {
      classes[row] = elect(decisions + row * pairs_, work);
      if (!slopes_.empty())
        estimate(decisions + row * pairs_, work, probabilities + row * classes_);
    }
    return slopes_.empty() ? decisions : probabilities;
  }

 private:
  template <class Visit>
  void for_each_pair(const Visit& visit) const {
    int64_t pair = 0;
    for (int64_t i = 0; i < classes_; ++i) {
      for (int64_t j = i + 1; j < classes_; ++j) visit(pair++, i, j);
    }
  }

  int32_t elect(const double* decisions, double* votes) const {
    std::fill_n(votes, classes_, 0.0);
    for_each_pair(
        [&](int64_t pair, int64_t i, int64_t j) { ++votes[decisions[pair] > 0 ? i : j]; });
    return static_cast<int32_t>(std::max_element(votes, votes + classes_) - votes);
  }

  void estimate(const double* decisions, double* work, double* probabilities) const {
    constexpr double kLeast = 1e-7;
    double* q = work + classes_;
    std::fill_n(q, classes_ * classes_, 0.0);
    for_each_pair([&](int64_t pair, int64_t i, int64_t j) {
      const double odds = std::exp(decisions[pair] * slopes_[pair] + shifts_[pair]);
      const double i_wins = std::clamp(1 / (1 + odds), kLeast, 1 - kLeast);
      const double j_wins = 1 - i_wins;
      q[i * classes_ + i] += j_wins * j_wins;
      q[j * classes_ + j] += i_wins * i_wins;
      q[i * classes_ + j] = q[j * classes_ + i] = -i_wins * j_wins;
    });
    couple(q, classes_, work, probabilities);
  }

  SupportVectors vectors_;
  int64_t classes_;
  int64_t pairs_;
  Ints starts_;  // of each class's vectors, and their end
  Floats weights_;
  Floats biases_;
  Floats slopes_;
  Floats shifts_;
};

class SumScorer final : public Scorer {
 public:
  SumScorer(const NodeInfo& node, int64_t count)
      : vectors_(node, count), weights_(node.attributes.get_floats("coefficients")) {
    SARD_REQUIRE(std::ssize(weights_) == count, "there are {} coefficients for {} vectors",
                 weights_.size(), count);
  }

  void require_width(int64_t width) const override {
    require_feature_count(width, vectors_.width());
  }
  int64_t columns(int64_t /*width*/) const override { return 1; }
  int64_t block_rows() const override { return SupportVectors::kBlockRows; }
  int64_t scratch_bytes(int64_t rows) const override {
    return checked_add(vectors_.scratch_bytes(rows), checked_mul(rows, sizeof(double)));
  }

  double* score(FeatureRows& rows, std::byte* scratch, int32_t* /*classes*/) const override {
    auto* totals = reinterpret_cast<double*>(scratch + vectors_.scratch_bytes(rows.count()));
    std::fill_n(totals, rows.count(), 0.0);
    vectors_.evaluate(rows, scratch);
    vectors_.add_weighted(scratch, rows.count(), weights_.data(), 0, std::ssize(weights_), totals,
                          1);
    return totals;
  }

 private:
  SupportVectors vectors_;
  Floats weights_;
};

std::unique_ptr<Operator> make_classifier(const NodeInfo& node) {
  ScoreForm form = {.labels = class_labels(node.attributes, "classlabels_ints"),
                    .transform = post_transform_of(node.attributes)};
  const int64_t classes = form.labels->size();
  Ints starts = {0};
  for (const int64_t count : node.attributes.get_ints("vectors_per_class")) {
    SARD_REQUIRE(count >= 0, "vectors_per_class holds {}, which is negative", count);
    starts.push_back(checked_add(starts.back(), count));
  }
  if (starts.back() > 0) {
    return make_predictor(node, std::make_unique<PairwiseScorer>(node, classes, std::move(starts)),
                          std::move(form));
  }
  const Floats& biases = node.attributes.get_floats("rho");
  SARD_REQUIRE(biases.size() == 1 || std::ssize(biases) == classes,
               "rho has {} entries for {} classes", biases.size(), classes);
  form.offsets.assign(biases.begin(), biases.end());
  form.offsets.resize(classes, biases[0]);
  return make_predictor(
      node, make_linear_scorer(node, node.attributes.get_floats("coefficients"), classes),
      std::move(form));
}

std::unique_ptr<Operator> make_regressor(const NodeInfo& node) {
  const Floats& biases = node.attributes.get_floats("rho");
  SARD_REQUIRE(biases.size() == 1, "rho must have one entry, but has {}", biases.size());
  const int64_t count = node.attributes.get_int("n_supports", 0);
  std::unique_ptr<Scorer> scorer =
      count != 0 ? std::make_unique<SumScorer>(node, count)
                 : make_linear_scorer(node, node.attributes.get_floats("coefficients"), 1);
  const PostTransform transform = post_transform_of(node.attributes);
  return make_predictor(
      node, std::move(scorer),
      {.offsets = {biases[0]},
       .transform = node.attributes.get_flag("one_class") ? PostTransform::kSide : transform});
}

constexpr OperatorDef kClassifier = classifier_definition(
    "SVMClassifier",
    "classlabels_ints:ints, classlabels_strings:strings, coefficients:floats, "
    "kernel_params:floats, kernel_type:string, post_transform:string, prob_a:floats, "
    "prob_b:floats, rho:floats, support_vectors:floats, vectors_per_class:ints",
    make_classifier);

constexpr OperatorDef kRegressor = regressor_definition(
    "SVMRegressor",
    "coefficients:floats, kernel_params:floats, kernel_type:string, n_supports:int, "
    "one_class:int, post_transform:string, rho:floats, support_vectors:floats",
    make_regressor);

SARD_OPERATORS(kClassifier, kRegressor)

}  // namespace sard::ops::svm_op

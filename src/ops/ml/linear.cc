// LinearClassifier and LinearRegressor.
#include "ops/ml/linear_scorer.h"

namespace sard::ops::linear_op {

// With two classes and no intercepts, only the rows' width tells whether the coefficients are one
// set or two.
class OneOrTwoScores final : public Scorer {
 public:
  OneOrTwoScores(const NodeInfo& node, const Floats& weights)
      : weight_count_(std::ssize(weights)),
        one_(make_linear_scorer(node, weights, 1)),
        two_(make_linear_scorer(node, weights, 2)) {}

  void require_width(int64_t width) const override { choose(width).require_width(width); }
  int64_t columns(int64_t width) const override { return choose(width).columns(width); }
  int64_t block_rows() const override { return one_->block_rows(); }
  int64_t read_rows() const override { return one_->read_rows(); }
  int64_t scratch_bytes(int64_t rows) const override { return two_->scratch_bytes(rows); }
  double* score(FeatureRows& rows, std::byte* scratch, int32_t* classes) const override {
    return choose(rows.width()).score(rows, scratch, classes);
  }

 private:
  const Scorer& choose(int64_t width) const { return width == weight_count_ ? *one_ : *two_; }

  int64_t weight_count_;
  std::unique_ptr<Scorer> one_;
  std::unique_ptr<Scorer> two_;
};

ScoreForm score_form(const Attributes& attributes) {
  const Floats& intercepts = attributes.get_floats("intercepts");
  return {.offsets = {intercepts.begin(), intercepts.end()},
          .transform = post_transform_of(attributes)};
}

std::unique_ptr<Operator> make_classifier(const NodeInfo& node) {
  ScoreForm form = score_form(node.attributes);
  form.labels = class_labels(node.attributes, "classlabels_ints");
  const Floats& weights = node.attributes.get_floats("coefficients");
  const int64_t classes = form.labels->size();
  int64_t columns = form.offsets.empty() ? classes : std::ssize(form.offsets);
  SARD_REQUIRE(columns == classes || (columns == 1 && classes == 2),
               "there are {} intercepts for {} classes", columns, classes);
  if (classes == 2 && form.offsets.empty()) {
    if (weights.size() % 2 == 0) {
      return make_predictor(node, std::make_unique<OneOrTwoScores>(node, weights), std::move(form));
    }
    columns = 1;
  }
  return make_predictor(node, make_linear_scorer(node, weights, columns), std::move(form));
}

std::unique_ptr<Operator> make_regressor(const NodeInfo& node) {
  ScoreForm form = score_form(node.attributes);
  const int64_t targets = node.attributes.get_int("targets", 1);
  SARD_REQUIRE(form.offsets.empty() || std::ssize(form.offsets) == targets,
               "there are {} intercepts for {} targets", form.offsets.size(), targets);
  return make_predictor(
      node, make_linear_scorer(node, node.attributes.get_floats("coefficients"), targets),
      std::move(form));
}

constexpr OperatorDef kClassifier = classifier_definition(
    "LinearClassifier",
    "classlabels_ints:ints, classlabels_strings:strings, coefficients:floats, "
    "intercepts:floats, multi_class:int, post_transform:string",
    make_classifier);

constexpr OperatorDef kRegressor = regressor_definition(
    "LinearRegressor", "coefficients:floats, intercepts:floats, post_transform:string, targets:int",
    make_regressor);

SARD_OPERATORS(kClassifier, kRegressor)

}  // namespace sard::ops::linear_op

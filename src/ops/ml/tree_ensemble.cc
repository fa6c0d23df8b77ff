// TreeEnsembleClassifier, TreeEnsembleRegressor and TreeEnsemble, on the one engine of
// kernels/forest/forest.h.
#include <limits>

#include "kernels/forest/forest.h"
#include "ops/ml/predictor.h"
#include "ops/ml/tree_attributes.h"

namespace sard::ops::tree_ensemble_op {

using kernels::Aggregate;
using kernels::ForestSource;

struct PreparedTrees {
  kernels::Forest forest;
  ScoreForm form;

  void transfer(Archive& archive) {
    archive(forest, form.labels, form.offsets, form.first_class, form.transform);
  }
};

class TreeScorer final : public Scorer {
 public:
  explicit TreeScorer(ForestSource source) : forest_(std::move(source)) {}
  explicit TreeScorer(kernels::Forest forest) : forest_(std::move(forest)) {}

  void remember(const ScoreForm& form, Attributes& attributes) const override {
    attributes = {};
    attributes.set_parameters(PreparedTrees{forest_, form});
  }

  void require_width(int64_t width) const override {
    SARD_REQUIRE(width >= forest_.feature_count(), "X has {} features, but the trees read {}",
                 width, forest_.feature_count());
  }
  int64_t columns(int64_t /*width*/) const override { return forest_.target_count(); }
  int64_t block_rows() const override { return forest_.best_rows(); }
  int64_t read_rows() const override { return kernels::kKeyGroup; }
  int64_t scratch_bytes(int64_t rows) const override { return forest_.scratch_bytes(rows); }

  double* score(FeatureRows& rows, std::byte* scratch, int32_t* /*classes*/) const override {
    return forest_.score([&](int64_t first, int64_t count) { return rows.read(first, count); },
                         rows.width(), rows.count(), scratch);
  }

 private:
  kernels::Forest forest_;
};

ForestSource empty_source(const NodeInfo& node, int64_t targets, Aggregate aggregate) {
  SARD_REQUIRE(targets > 0 && targets <= std::numeric_limits<int32_t>::max(),
               "trees cannot have {} targets", targets);
  return {.target_count = targets,
          .aggregate = aggregate,
          .double_features = row_type(node) == DType::kFloat64};
}

// `n_targets` may be left out, and then follows from the votes.
int64_t target_count(const Attributes& attributes, std::string_view votes_name) {
  const Ints& targets = attributes.get_ints(votes_name);
  if (attributes.has("n_targets") || targets.empty()) return attributes.get_int("n_targets", 1);
  return checked_add(std::ranges::max(targets), 1);
}

std::vector<double> base_values(const Attributes& attributes, int64_t targets) {
  const RealList given(attributes, "base_values");
  SARD_REQUIRE(given.size() == 0 || given.size() == targets || (given.size() == 1 && targets == 2),
               "base_values has {} entries for {} scores", given.size(), targets);
  std::vector<double> values;
  for (int64_t at = 0; at < given.size(); ++at) values.push_back(given[at]);
  return values;
}

// A two-class model whose votes all name one class, whichever it is, holds the second class's
// score. That is a share if no weight is negative and no squashing follows, and otherwise a margin.
void keep_one_score(int64_t voted, ForestSource& source, ScoreForm& form) {
  source.target_count = 1;
  std::ranges::fill(source.votes.targets, 0);
  if (form.offsets.size() == 2) form.offsets = {form.offsets[voted]};
  const auto is_negative = [](double weight) { return weight < 0; };
  if ((form.transform == PostTransform::kNone || form.transform == PostTransform::kProbit) &&
      std::ranges::none_of(source.votes.weights, is_negative) &&
      std::ranges::none_of(form.offsets, is_negative)) {
    form.first_class = FirstClass::kComplement;
  }
}

std::unique_ptr<Operator> make_classifier(const NodeInfo& node) {
  const Attributes& attributes = node.attributes;
  ScoreForm form = {.labels = class_labels(attributes, "classlabels_int64s"),
                    .transform = post_transform_of(attributes)};
  const int64_t classes = form.labels->size();
  form.offsets = base_values(attributes, classes);
  ForestSource source = empty_source(node, classes, Aggregate::kSum);
  read_numbered_trees(attributes, "class", source);
  const Ints& voted = attributes.get_ints("class_ids");
  if (classes == 2 && !voted.empty() && std::ranges::count(voted, voted[0]) == std::ssize(voted)) {
    keep_one_score(voted[0], source, form);
  }
  return make_predictor(node, std::make_unique<TreeScorer>(std::move(source)), std::move(form));
}

std::unique_ptr<Operator> make_regressor(const NodeInfo& node) {
  const Attributes& attributes = node.attributes;
  constexpr Aggregate kAggregates[] = {Aggregate::kSum, Aggregate::kAverage, Aggregate::kMin,
                                       Aggregate::kMax};
  const int choice =
      attributes.get_choice<int>("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"});
  ForestSource source =
      empty_source(node, target_count(attributes, "target_ids"), kAggregates[choice]);
  read_numbered_trees(attributes, "target", source);
  ScoreForm form = {.offsets = base_values(attributes, source.target_count),
                    .transform = post_transform_of(attributes)};
  return make_predictor(node, std::make_unique<TreeScorer>(std::move(source)), std::move(form));
}

template <class Enum>
Enum numbered_choice(const Attributes& attributes, std::string_view name, Enum fallback,
                     Enum last) {
  const int64_t number = attributes.get_int(name, static_cast<int64_t>(fallback));
  SARD_REQUIRE(number >= 0 && number <= static_cast<int64_t>(last),
               "{} is {}, but must be from 0 to {}", name, number, static_cast<int64_t>(last));
  return static_cast<Enum>(number);
}

std::unique_ptr<Operator> make_ensemble(const NodeInfo& node) {
  const Attributes& attributes = node.attributes;
  ForestSource source = empty_source(
      node, target_count(attributes, "leaf_targetids"),
      numbered_choice(attributes, "aggregate_function", Aggregate::kSum, Aggregate::kMax));
  read_indexed_trees(attributes, source);
  return make_predictor(
      node, std::make_unique<TreeScorer>(std::move(source)),
      {.transform = numbered_choice(attributes, "post_transform", PostTransform::kNone,
                                    PostTransform::kProbit)});
}

template <Factory* kFromAttributes>
std::unique_ptr<Operator> make_trees(const NodeInfo& node) {
  auto [forest, form] = node.attributes.parameters<PreparedTrees>();
  if (forest.target_count() == 0) return kFromAttributes(node);
  return make_predictor(node, std::make_unique<TreeScorer>(std::move(forest)), std::move(form));
}

#define SARD_NUMBERED_TREE_ATTRIBUTES                                               \
  "base_values:floats, base_values_as_tensor:tensor, nodes_falsenodeids:ints, "     \
  "nodes_featureids:ints, nodes_hitrates:floats, nodes_hitrates_as_tensor:tensor, " \
  "nodes_missing_value_tracks_true:ints, nodes_modes:strings, nodes_nodeids:ints, " \
  "nodes_treeids:ints, nodes_truenodeids:ints, nodes_values:floats, "               \
  "nodes_values_as_tensor:tensor, post_transform:string, "

constexpr OperatorDef kClassifier = classifier_definition(
    "TreeEnsembleClassifier",
    SARD_NUMBERED_TREE_ATTRIBUTES
    "class_ids:ints, class_nodeids:ints, class_treeids:ints, class_weights:floats, "
    "class_weights_as_tensor:tensor, classlabels_int64s:ints, "
    "classlabels_strings:strings",
    make_trees<make_classifier>);

constexpr OperatorDef kRegressor = regressor_definition(
    "TreeEnsembleRegressor",
    SARD_NUMBERED_TREE_ATTRIBUTES
    "aggregate_function:string, n_targets:int, target_ids:ints, target_nodeids:ints, "
    "target_treeids:ints, target_weights:floats, target_weights_as_tensor:tensor",
    make_trees<make_regressor>);

constexpr OperatorDef kEnsemble = {
    .name = "TreeEnsemble",
    .domain = kMlDomain,
    .since = 5,
    .signature = "X:T -> Y:T",
    .types = {{{"T", kFloatTypes - DType::kBfloat16}}},
    .attributes =
        "aggregate_function:int, leaf_targetids:ints, leaf_weights:tensor, "
        "membership_values:tensor, n_targets:int, nodes_falseleafs:ints, "
        "nodes_falsenodeids:ints, nodes_featureids:ints, nodes_hitrates:tensor, "
        "nodes_missing_value_tracks_true:ints, nodes_modes:tensor, nodes_splits:tensor, "
        "nodes_trueleafs:ints, nodes_truenodeids:ints, post_transform:int, "
        "tree_roots:ints",
    .traits = kWidensHalves,
    .create = make_trees<make_ensemble>};

SARD_OPERATORS(kClassifier, kRegressor, kEnsemble)

}  // namespace sard::ops::tree_ensemble_op

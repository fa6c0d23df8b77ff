#include "passes/passes.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>

#include "ops/ml/ml_attributes.h"
#include "ops/ml/sparse_rows.h"

namespace sard {
namespace {

using ops::SparseEntry;

// Bounds the recursion that builds a recipe.
constexpr int kMostSteps = 64;
// Sparse rows pay where at most one column in this many has an entry.
constexpr int64_t kLeastSparsity = 4;
// More than any text has words.
constexpr double kLargestCount = 1e12;

// How to make a float tensor as sparse rows, one for each line along its last axis.
struct Recipe {
  enum class Kind { kEncode, kSame, kMapEntries, kNormalize, kJoin };

  Kind kind;
  const Node* node;
  ValueId source = kAbsent;  // the sparse input, of a step that has one
  std::string_view op_type;
  int64_t width = 0;
  int64_t entries = 0;  // per row, roughly
  double bound = 0;     // on the magnitudes; infinite where there may be NaNs
  int steps = 1;
  std::optional<std::span<const float>> factors = {};  // of a step that scales the columns
};

struct SparseValue {
  ValueId entries;
  ValueId ends;
};

double largest_magnitude(std::span<const float> values) {
  double largest = 0;
  for (const float value : values) {
    largest = std::isnan(value) ? HUGE_VAL : std::max<double>(largest, std::abs(value));
  }
  return largest;
}

bool all_finite(std::span<const float> values) { return std::isfinite(largest_magnitude(values)); }

bool is_predictor(const Node& node) {
  constexpr std::string_view kNames[] = {
      "LinearClassifier", "LinearRegressor",        "SVMClassifier",        "SVMRegressor",
      "TreeEnsemble",     "TreeEnsembleClassifier", "TreeEnsembleRegressor"};
  return node.domain == kMlDomain && std::ranges::find(kNames, node.op_type) != std::end(kNames);
}

// Finds the values that can be sparse. Every step must map zero to zero.
class Recipes {
 public:
  explicit Recipes(const Graph& graph) : graph_(graph) {
    for (const NodeId id : graph.sorted_nodes()) {
      const Node& node = graph.node(id);
      const int64_t width = width_of(node.output(0));
      if (width == 0) continue;
      std::optional<Recipe> recipe = recipe_for(node, width);
      if (!recipe || recipe->steps > kMostSteps) continue;
      recipe->width = width;
      if (!(recipe->bound <= std::numeric_limits<float>::max())) recipe->bound = HUGE_VAL;
      recipes_.emplace(node.output(0), std::move(*recipe));
    }
  }

  const Recipe* find(ValueId id) const {
    const auto found = recipes_.find(id);
    return found != recipes_.end() ? &found->second : nullptr;
  }

  // The last dimension of a float tensor of shape [N, 1, ..., 1, width], or else zero.
  int64_t width_of(ValueId id) const {
    if (!is_float_tensor(graph_, id) || rank_of(graph_, id).value_or(0) < 2) return 0;
    const Dims& shape = *graph_.value(id).info.shape;
    const bool plain =
        std::all_of(shape.begin() + 1, shape.end() - 1, [](Dim dim) { return dim.is(1); }) &&
        shape.back().known() && shape.back().value() <= std::numeric_limits<int32_t>::max();
    return plain ? shape.back().value() : 0;
  }

 private:
  using Kind = Recipe::Kind;

  std::optional<Recipe> recipe_for(const Node& node, int64_t width) const {
    if (node.is("OneHotEncoder", kMlDomain)) {
      return Recipe{Kind::kEncode, &node, kAbsent, "SparseOneHotEncoder", width, 1, 1};
    }
    if (node.is("TfIdfVectorizer") && rank_of(graph_, node.input(0)) == 2) {
      const double weight = std::max(1.0, largest_magnitude(node.attributes.get_floats("weights")));
      return Recipe{Kind::kEncode,         &node, kAbsent, "SparseTfIdfVectorizer", width, 0,
                    kLargestCount * weight};
    }
    if (node.is("Concat")) return join(node);
    if (node.is("Mul")) return multiply(node);
    if (node.is("Log")) return logarithm(node);
    if (node.is("Cast") && !is_float_tensor(graph_, node.input(0))) return presence(node);
    const Recipe* input = find(node.input(0));
    if (input == nullptr) return std::nullopt;
    if (keeps_rows(node, width)) {
      return input->width == width ? after(node.input(0), Kind::kSame, node) : std::nullopt;
    }
    if (node.is("Normalizer", kMlDomain)) {
      // One NaN would spread to the whole dense row.
      if (node.attributes.get_string("norm", "MAX") == "MAX" || std::isinf(input->bound)) return {};
      std::optional<Recipe> recipe = after(node.input(0), Kind::kNormalize, node);
      recipe->bound = 1;
      return recipe;
    }
    if (node.is("Scaler", kMlDomain) &&
        largest_magnitude(node.attributes.get_floats("offset")) == 0) {
      return scale(node, node.input(0), node.attributes.get_floats("scale"));
    }
    if (node.is("ArrayFeatureExtractor", kMlDomain) ||
        (node.is("Gather") && is_last_axis(node, 0) && rank_of(graph_, node.input(1)) == 1)) {
      return select(node, *input);
    }
    return std::nullopt;
  }

  std::optional<Recipe> after(ValueId source, Kind kind, const Node& node,
                              std::string_view op_type = {}) const {
    const Recipe* input = find(source);
    if (input == nullptr) return std::nullopt;
    return Recipe{kind,         &node,          source,       op_type,
                  input->width, input->entries, input->bound, input->steps + 1};
  }

  bool is_last_axis(const Node& node, int64_t fallback) const {
    const int64_t axis = node.attributes.get_int("axis", fallback);
    return axis == -1 || (axis >= 0 && axis + 1 == rank_of(graph_, node.input(0)));
  }

  bool keeps_rows(const Node& node, int64_t width) const {
    if (node.is("Identity") || node.is("Flatten") || node.is("Cast")) return true;
    const Tensor* shape = node.is("Reshape") ? graph_.constant(node.input(1)) : nullptr;
    return shape != nullptr && to_integers(*shape) == Ints{-1, width};
  }

  // A constant that broadcasts along the rows of `source` without changing its shape.
  std::optional<std::span<const float>> row_constant(const Node& node, ValueId source) const {
    const Tensor* constant = graph_.constant(other_input(node, source));
    if (constant == nullptr || node.opset < 7 || constant->rank() > 2) return std::nullopt;
    const int64_t width = find(source)->width;
    const bool fits =
        constant->size() == 1 || (constant->size() == width && constant->shape().back() == width);
    return fits ? std::optional(constant->elements<float>()) : std::nullopt;
  }

  ValueId sparse_operand(const Node& node) const {
    return find(node.input(0)) != nullptr   ? node.input(0)
           : find(node.input(1)) != nullptr ? node.input(1)
                                            : kAbsent;
  }

  std::optional<Recipe> multiply(const Node& node) const {
    const ValueId source = sparse_operand(node);
    const auto factors = source != kAbsent ? row_constant(node, source) : std::nullopt;
    return factors ? scale(node, source, *factors) : std::nullopt;
  }

  std::optional<Recipe> scale(const Node& node, ValueId source,
                              std::span<const float> factors) const {
    std::optional<Recipe> recipe = after(source, Kind::kMapEntries, node, "SparseColumns");
    const bool fits = factors.size() == 1 || std::ssize(factors) == recipe->width;
    if (!fits || !all_finite(factors)) return std::nullopt;
    recipe->bound *= largest_magnitude(factors);
    recipe->factors = factors;
    return recipe;
  }

  std::optional<Recipe> select(const Node& node, const Recipe& input) const {
    const Tensor* indices = graph_.constant(node.input(1));
    if (indices == nullptr) return std::nullopt;
    Ints columns = to_integers(*indices);
    std::ranges::sort(columns);
    if (columns.empty() || columns.front() < 0 || columns.back() >= input.width ||
        std::ranges::adjacent_find(columns) != columns.end()) {
      return std::nullopt;
    }
    return after(node.input(0), Kind::kMapEntries, node, "SparseColumns");
  }

  // Log(Add(x, 1)), of counts, which are not negative.
  std::optional<Recipe> logarithm(const Node& node) const {
    const Node* sum = producer_of(graph_, node.input(0), "Add");
    const ValueId source = sum != nullptr ? sparse_operand(*sum) : kAbsent;
    const auto terms = source != kAbsent ? row_constant(*sum, source) : std::nullopt;
    if (!terms || std::ranges::count(*terms, 1.0F) != std::ssize(*terms)) return std::nullopt;
    std::optional<Recipe> recipe = after(source, Kind::kMapEntries, node, "SparseLog1p");
    if (!holds_counts(source)) recipe->bound = HUGE_VAL;
    return recipe;
  }

  bool holds_counts(ValueId id) const {
    const Recipe* recipe = find(id);
    while (recipe->kind == Kind::kSame) recipe = find(recipe->source);
    if (recipe->kind != Kind::kEncode) return recipe->op_type == "SparsePresence";
    return std::ranges::all_of(recipe->node->attributes.get_floats("weights"),
                               [](float weight) { return weight >= 0; });
  }

  // A Cast to bool and back.
  std::optional<Recipe> presence(const Node& node) const {
    const Node* first = producer_of(graph_, node.input(0), "Cast");
    if (first == nullptr || graph_.value(node.input(0)).info.type.element != DType::kBool)
      return {};
    std::optional<Recipe> recipe =
        after(first->input(0), Kind::kMapEntries, node, "SparsePresence");
    if (recipe) recipe->bound = 1;
    return recipe;
  }

  std::optional<Recipe> join(const Node& node) const {
    Recipe recipe = {Kind::kJoin, &node};
    for (const ValueId input : node.inputs) {
      if (width_of(input) == 0) return std::nullopt;
      const Recipe* part = find(input);
      recipe.entries += part != nullptr ? part->entries : width_of(input);
      recipe.bound = std::max(recipe.bound, part != nullptr ? part->bound : HUGE_VAL);
      if (part != nullptr) recipe.steps = std::max(recipe.steps, part->steps + 1);
    }
    return recipe.steps > 1 && is_last_axis(node, 1) ? std::optional(recipe) : std::nullopt;
  }

  const Graph& graph_;
  std::unordered_map<ValueId, Recipe> recipes_;
};

// Adds the nodes that recipes describe, each once.
class Builder {
 public:
  Builder(Rewriter& rewriter, const Recipes& recipes)
      : rewriter_(rewriter), graph_(rewriter.graph()), recipes_(recipes) {}

  // The inputs of a model that reads the value as sparse rows.
  std::vector<ValueId> model_inputs(ValueId id) {
    const SparseValue rows = build(id);
    return {rows.entries, rows.ends, graph_.add_constant(Tensor::scalar(recipes_.find(id)->width))};
  }

 private:
  SparseValue build(ValueId id) {
    if (!built_.contains(id)) built_.emplace(id, follow(*recipes_.find(id)));
    return built_.at(id);
  }

  SparseValue follow(const Recipe& recipe) {
    const Node& node = *recipe.node;
    if (recipe.kind == Recipe::Kind::kEncode) return encode(recipe);
    if (recipe.kind == Recipe::Kind::kJoin) return join(node);
    SparseValue rows = build(recipe.source);
    if (recipe.kind == Recipe::Kind::kNormalize) {
      rows.entries = rewriter_.emit(
          fused_node("SparseNormalizer", node, {rows.entries, rows.ends}, node.attributes));
    } else if (recipe.kind == Recipe::Kind::kMapEntries) {
      std::vector<ValueId> inputs = {rows.entries};
      if (recipe.op_type == "SparseColumns")
        inputs.push_back(graph_.add_constant(column_table(recipe)));
      rows.entries = rewriter_.emit(fused_node(std::string(recipe.op_type), node, inputs));
    }
    return rows;
  }

  // Where each column goes, and its factor. A file can claim any width, so only a recipe that is
  // followed gets its table.
  Tensor column_table(const Recipe& recipe) const {
    Tensor tensor(DType::kInt64, {recipes_.find(recipe.source)->width});
    const std::span<SparseEntry> table = tensor.elements<SparseEntry>();
    if (recipe.factors) {
      const std::span<const float> factors = *recipe.factors;
      for (int32_t column = 0; column < std::ssize(table); ++column) {
        table[column] = {column, factors[column % factors.size()]};
      }
    } else {
      std::ranges::fill(table, SparseEntry{-1, 0});
      int32_t column = 0;
      for (const int64_t index : to_integers(*graph_.constant(recipe.node->input(1))))
        table[index] = {column++, 1};
    }
    return tensor;
  }

  SparseValue add(Node node) {
    const SparseValue rows = {graph_.add_value(), graph_.add_value()};
    node.outputs = {rows.entries, rows.ends};
    rewriter_.add(std::move(node));
    return rows;
  }

  SparseValue encode(const Recipe& recipe) {
    const Node& node = *recipe.node;
    Node encoder = fused_node(std::string(recipe.op_type), node, node.inputs, node.attributes);
    if (const Node* tokenizer = plain_tokenizer_before(node)) {
      encoder.op_type = "SparseWordCounts";
      encoder.inputs = tokenizer->inputs;
      for (const auto& [name, value] : tokenizer->attributes.entries()) {
        encoder.attributes.set(name, value);
      }
      // Its expressions would be charged twice. If it stays, the next analysis makes it again.
      graph_.node(graph_.value(tokenizer->output(0)).producer).op.reset();
    }
    return add(std::move(encoder));
  }

  // One that gives each row the words of one text, and nothing else that could be counted.
  const Node* plain_tokenizer_before(const Node& counter) const {
    if (!counter.is("TfIdfVectorizer")) return nullptr;
    ValueId words = counter.input(0);
    const Node* flatten = producer_of(graph_, words, "Flatten");
    if (flatten != nullptr && flatten->attributes.get_int("axis", 1) == 1)
      words = flatten->input(0);
    const Node* tokenizer = producer_of(graph_, words, "Tokenizer", kMicrosoftDomain);
    if (tokenizer == nullptr || tokenizer->attributes.get_flag("mark")) return nullptr;
    const std::optional<Dims>& texts = graph_.value(tokenizer->input(0)).info.shape;
    const Strings& pool = counter.attributes.get_strings("pool_strings");
    const bool plain =
        texts && (texts->rank() == 1 || (texts->rank() == 2 && texts->back().is(1))) &&
        std::ranges::find(pool, tokenizer->attributes.get_string("pad_value")) == pool.end();
    return plain ? tokenizer : nullptr;
  }

  SparseValue join(const Node& node) {
    std::vector<ValueId> inputs;
    Ints widths;
    for (const ValueId input : node.inputs) {
      widths.push_back(recipes_.width_of(input));
      if (recipes_.find(input) == nullptr) {
        inputs.push_back(input);
      } else {
        const SparseValue part = build(input);
        inputs.insert(inputs.end(), {part.entries, part.ends});
      }
    }
    return add(fused_node("SparseConcat", node, inputs, widths));
  }

  Rewriter& rewriter_;
  Graph& graph_;
  const Recipes& recipes_;
  std::unordered_map<ValueId, SparseValue> built_;
};

// A product with a constant matrix, as LinearRegressor's attributes.
std::optional<Attributes> as_linear_model(const Graph& graph, const Node& node) {
  const Tensor* matrix = node.is("MatMul") ? graph.constant(node.input(1)) : nullptr;
  if (matrix == nullptr || matrix->rank() != 2 || matrix->size() == 0 ||
      !all_finite(matrix->elements<float>())) {
    return std::nullopt;
  }
  const int64_t targets = matrix->dim(1);
  Floats transposed(matrix->size());
  for (int64_t at = 0; at < matrix->size(); ++at) {
    transposed[at % targets * matrix->dim(0) + at / targets] = matrix->data<float>()[at];
  }
  return Attributes{{"coefficients", std::move(transposed)}, {"targets", targets}};
}

}  // namespace

void sparse_features(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  const Recipes recipes(graph);
  Builder builder(rewriter, recipes);
  for (NodeId id = 0, count = graph.node_count(); id < count; ++id) {
    const Node& node = graph.node(id);
    const Recipe* features = node.removed ? nullptr : recipes.find(node.input(0));
    if (features == nullptr || features->entries * kLeastSparsity > features->width ||
        rank_of(graph, node.input(0)) != 2) {
      continue;
    }
    std::optional<Attributes> linear = as_linear_model(graph, node);
    if (!linear &&
        !(is_predictor(node) && all_finite(node.attributes.get_floats("coefficients")))) {
      continue;
    }
    std::vector<ValueId> inputs = builder.model_inputs(node.input(0));
    Node dense = take_node(graph, id);
    Node model = fused_node(linear ? "LinearRegressor" : dense.op_type, dense, std::move(inputs),
                            std::move(linear ? *linear : dense.attributes));
    model.outputs = dense.outputs;
    rewriter.add(std::move(model));
  }
}

}  // namespace sard

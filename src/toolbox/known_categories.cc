#include "toolbox/known_categories.h"

#include <set>

#include "tensor/convert.h"

namespace sard::toolbox {
namespace {

using Column = std::pair<size_t, int64_t>;
using Columns = std::vector<Column>;

constexpr int64_t kMostColumns = 1 << 16;

// Follows the inputs' columns through the nodes that only move them.
class ColumnTracer {
 public:
  explicit ColumnTracer(const Graph& graph) : graph_(graph) {
    for (size_t input = 0; input < graph.inputs().size(); ++input) {
      const ValueId id = graph.inputs()[input];
      const std::optional<Dims>& shape = graph.value(id).info.shape;
      if (!shape || shape->rank() > 2) continue;
      const Dim width = shape->rank() == 2 ? (*shape)[1] : Dim(1);
      if (!width.known() || width.value() > kMostColumns) continue;
      for (int64_t column = 0; column < width.value(); ++column)
        columns_[id].emplace_back(input, column);
    }
  }

  std::map<Column, Json> run() {
    for (const NodeId id : graph_.sorted_nodes()) {
      const Node& node = graph_.node(id);
      read_keys(node);
      if (Columns moved = moved_by(node); !moved.empty())
        columns_[node.output(0)] = std::move(moved);
    }
    std::erase_if(keys_, [&](const auto& entry) { return !categorical_.contains(entry.first); });
    return keys_;
  }

 private:
  const Columns& of(const Node& node, size_t input) { return columns_[node.input(input)]; }

  bool is_text(ValueId id) const { return graph_.value(id).info.type.element == DType::kString; }

  static bool along_columns(const Node& node) {
    return std::abs(node.attributes.get_int("axis", 0)) == 1;
  }

  Columns moved_by(const Node& node) {
    if (node.is("Reshape") || node.is("Flatten") || node.is("Squeeze") || node.is("Unsqueeze") ||
        (node.is("Cast") && is_text(node.input(0)) == is_text(node.output(0)))) {
      return of(node, 0);
    }
    if (node.is("Where")) return of(node, of(node, 1).empty() ? 2 : 1);  // as imputers have it
    if (node.is("Concat") && along_columns(node)) return joined(node);
    if (node.is("ArrayFeatureExtractor", kMlDomain) || (node.is("Gather") && along_columns(node)))
      return picked(node);
    if (node.is("Slice") && node.inputs.size() == 4) return sliced(node);
    return {};
  }

  std::vector<int64_t> numbers(const Node& node, size_t input) const {
    const Tensor* constant = graph_.constant(node.input(input));
    if (constant == nullptr || constant->size() > kMostColumns) return {};
    const Tensor wide = converted(*constant, DType::kInt64);
    return {wide.data<int64_t>(), wide.data<int64_t>() + wide.size()};
  }

  Columns joined(const Node& node) {
    Columns all;
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      const Columns& part = of(node, input);
      if (part.empty() || std::ssize(all) > kMostColumns) return {};
      all.insert(all.end(), part.begin(), part.end());
    }
    return all;
  }

  Columns picked(const Node& node) {
    Columns chosen;
    for (const int64_t index : numbers(node, 1)) {
      if (index < 0 || index >= std::ssize(of(node, 0))) return {};
      chosen.push_back(of(node, 0)[index]);
    }
    return chosen;
  }

  Columns sliced(const Node& node) {
    const Columns& all = of(node, 0);
    const auto [starts, ends] = std::pair(numbers(node, 1), numbers(node, 2));
    if (numbers(node, 3) != Ints{1} || starts.size() != 1 || ends.size() != 1) return {};
    const int64_t end = std::min<int64_t>(ends[0], std::ssize(all));
    if (starts[0] < 0 || starts[0] >= end) return {};
    return {all.begin() + starts[0], all.begin() + end};
  }

  static Json keys_of(const Node& node, bool text) {
    const Attributes& attributes = node.attributes;
    if (attributes.has("keys_tensor")) {
      const Tensor& keys = attributes.get_tensor("keys_tensor");
      if (text) return std::span(keys.data<std::string>(), keys.size());
      const Tensor wide = converted(keys, DType::kFloat64);
      return std::span(wide.data<double>(), wide.size());
    }
    for (const char* name : {"cats_strings", "keys_strings", "classes_strings"}) {
      if (text && attributes.has(name)) return attributes.get_strings(name);
    }
    for (const char* name : {"cats_int64s", "keys_int64s"}) {
      if (!text && attributes.has(name)) return attributes.get_ints(name);
    }
    return text ? Floats() : attributes.get_floats("keys_floats");
  }

  void read_keys(const Node& node) {
    const bool one_hot = node.is("OneHotEncoder", kMlDomain);
    if (!one_hot && !node.is("LabelEncoder", kMlDomain) && !node.is("CategoryMapper", kMlDomain))
      return;
    const Json keys = keys_of(node, is_text(node.input(0)));
    for (const Column& column : of(node, 0)) {
      for (const Json& key : keys) keys_[column].push_back(key);
      // With one key, it tests for the mark of a missing value.
      if (one_hot || keys.size() > 1) categorical_.insert(column);
    }
  }

  const Graph& graph_;
  std::map<ValueId, Columns> columns_;
  std::map<Column, Json> keys_;
  std::set<Column> categorical_;
};

}  // namespace

std::map<std::pair<size_t, int64_t>, Json> known_categories(const Graph& graph) {
  return ColumnTracer(graph).run();
}

}  // namespace sard::toolbox

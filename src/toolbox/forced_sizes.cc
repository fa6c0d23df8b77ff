#include "toolbox/forced_sizes.h"

namespace sard::toolbox {
namespace {

struct Axis {
  size_t input;
  int axis;  // negative from the end
};

struct EqualAxes {
  std::string_view op_type;
  Axis free;
  Axis fixed;
};

constexpr EqualAxes kEqualAxes[] = {
    {"ConvTranspose", {0, 1}, {1, 0}},
    {"BatchNormalization", {0, 1}, {1, 0}},
    {"InstanceNormalization", {0, 1}, {1, 0}},
    {"LayerNormalization", {0, -1}, {1, -1}},
    {"RMSNormalization", {0, -1}, {1, -1}},
    {"SimplifiedLayerNormalization", {0, -1}, {1, -1}},
    {"MatMul", {0, -1}, {1, -2}},
    {"MatMul", {1, -2}, {0, -1}},
    {"MatMulInteger", {0, -1}, {1, -2}},
    {"QLinearMatMul", {0, -1}, {3, -2}},
    {"LSTM", {0, -1}, {1, -1}},
    {"GRU", {0, -1}, {1, -1}},
    {"RNN", {0, -1}, {1, -1}},
    {"LSTM", {5, -1}, {2, -1}},
    {"LSTM", {6, -1}, {2, -1}},
    {"GRU", {5, -1}, {2, -1}},
    {"RNN", {5, -1}, {2, -1}},
};

class SizeFinder {
 public:
  SizeFinder(const Graph& graph, const Node& node, std::map<int64_t, int64_t>& sizes)
      : graph_(graph), node_(node), attributes_(node.attributes), sizes_(sizes) {}

  void run() {
    const std::string& op = node_.op_type;
    for (const EqualAxes& rule : kEqualAxes) {
      if (op == rule.op_type) force(rule.free, dim(rule.fixed));
    }
    if (op == "Conv" || op == "ConvInteger" || op == "FusedConv" || op == "QLinearConv") {
      force({0, 1}, dim({op == "QLinearConv" ? 3U : 1U, 1}) * attributes_.get_int("group", 1));
    } else if (op == "Gemm" || op == "FusedGemm") {
      force({0, attributes_.get_flag("transA") ? 0 : 1},
            dim({1, attributes_.get_flag("transB") ? 1 : 0}));
    } else if (op == "MatMulNBits") {
      force({0, -1}, attributes_.get_int("K"));
    } else if (op == "Add" || op == "Sub" || op == "Mul" || op == "Div") {
      broadcast_operands();
    } else if (op == "Concat") {
      joined_operands();
    } else if (op == "GroupQueryAttention" || op == "MultiHeadAttention") {
      cache_depth();
    } else if (node_.domain == kMlDomain) {
      feature_count();
    }
  }

 private:
  int rank(size_t input) const {
    const ValueId id = node_.input(input);
    return id != kAbsent && graph_.value(id).info.shape ? graph_.value(id).info.shape->rank() : 0;
  }

  Dim dim(Axis at) const {
    const int axis = at.axis < 0 ? at.axis + rank(at.input) : at.axis;
    if (axis < 0 || axis >= rank(at.input)) return {};
    return (*graph_.value(node_.input(at.input)).info.shape)[axis];
  }

  void force(Axis at, Dim size) {
    if (dim(at).is_symbol() && size.known() && size.value() > 0)
      sizes_.emplace(dim(at).symbol_id(), size.value());
  }

  // A size of 1 would do too, but is seldom what is meant.
  void broadcast_operands() {
    for (const size_t input : {0U, 1U}) {
      for (int axis = -rank(input); axis < 0; ++axis) {
        if (const Dim other = dim({1 - input, axis}); !other.is(1)) force({input, axis}, other);
      }
    }
  }

  void joined_operands() {
    const int64_t joined = attributes_.get_int("axis", 1);
    for (int axis = 0; axis < rank(0); ++axis) {
      if (axis == joined || axis == joined + rank(0)) continue;
      Dim size;
      for (size_t input = 0; input < node_.inputs.size() && !size.known(); ++input)
        size = dim({input, axis});
      for (size_t input = 0; input < node_.inputs.size(); ++input) force({input, axis}, size);
    }
  }

  void cache_depth() {
    const bool grouped = node_.op_type == "GroupQueryAttention";
    int64_t heads = attributes_.get_int("num_heads");
    if (grouped && node_.input(1) == kAbsent) heads += 2 * attributes_.get_int("kv_num_heads");
    const size_t past = grouped ? 3 : 6;
    if (heads <= 0 || rank(0) != 3) return;
    for (const size_t input : {past, past + 1}) force({input, -1}, dim({0, -1}) / heads);
  }

  void feature_count() {
    const auto count = [&](std::string_view name) {
      return std::ssize(attributes_.get_floats(name));
    };
    const std::string& op = node_.op_type;
    if (op.starts_with("Linear") && count("intercepts") > 0) {
      force({0, -1}, count("coefficients") / count("intercepts"));
    } else if (op == "Scaler" && count("scale") > 1) {
      force({0, -1}, count("scale"));
    } else if (op.starts_with("TreeEnsemble") && attributes_.has("nodes_featureids")) {
      const Ints& features = attributes_.get_ints("nodes_featureids");
      if (!features.empty()) force({0, -1}, Dim(std::ranges::max(features)) + 1);
    }
  }

  const Graph& graph_;
  const Node& node_;
  const Attributes& attributes_;
  std::map<int64_t, int64_t>& sizes_;
};

}  // namespace

std::map<int64_t, int64_t> forced_sizes(const Graph& graph) {
  std::map<int64_t, int64_t> sizes;
  for (const NodeId id : graph.sorted_nodes()) SizeFinder(graph, graph.node(id), sizes).run();
  return sizes;
}

}  // namespace sard::toolbox

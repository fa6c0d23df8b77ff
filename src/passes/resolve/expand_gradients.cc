#include "passes/passes.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "ir/limits.h"
#include "passes/resolve/derivatives.h"

namespace sard {
namespace {

bool is_gradient(const Node& node) { return node.is("Gradient", "ai.onnx.preview.training"); }

// One Gradient node's pass forward and pass back. Both go by the ids of the graph as written.
class Differentiation {
 public:
  Differentiation(Graph& graph, NodeEmitter& emitter) : graph_(graph), emitter_(emitter) {}

  // Evaluates the graph with `given` in place of `named`.
  void bind(ValueId named, ValueId given, bool is_variable) {
    const GraphValue& value = graph_.value(named);
    SARD_REQUIRE(value.info.type == graph_.value(given).info.type,
                 "'{}' is {}, but the input that stands for it is {}", value.name, value.info.type,
                 graph_.value(given).info.type);
    SARD_REQUIRE(bound_.insert(named).second, "'{}' is named twice in xs and zs", value.name);
    evaluated_[named] = given;
    if (is_variable) varying_.insert(named);
  }

  // The nodes between the bound values and `y`, producers first.
  std::vector<NodeId> trace(ValueId y) const {
    std::unordered_set<NodeId> reached;
    for (std::vector<ValueId> pending = {y}; !pending.empty();) {
      const ValueId id = pending.back();
      pending.pop_back();
      if (id == kAbsent || bound_.contains(id)) continue;
      const NodeId producer = graph_.value(id).producer;
      if (producer == kNoNode || !reached.insert(producer).second) continue;
      const std::vector<ValueId>& inputs = graph_.node(producer).inputs;
      pending.insert(pending.end(), inputs.begin(), inputs.end());
    }
    std::vector<NodeId> nodes = graph_.sorted_nodes();
    std::erase_if(nodes, [&](NodeId id) { return !reached.contains(id); });
    return nodes;
  }

  void run(std::span<const NodeId> nodes, ValueId y) {
    for (const NodeId id : nodes) forward(graph_.node(id));
    if (varying_.contains(y)) adjoints_[y] = emitter_.filled_like(1, at(y));
    for (size_t index = nodes.size(); index-- > 0;) backward(graph_.node(nodes[index]));
  }

  ValueId gradient_for(ValueId x) {
    const auto found = adjoints_.find(x);
    return found != adjoints_.end() ? found->second : emitter_.filled_like(0, at(x));
  }

 private:
  ValueId at(ValueId id) const {
    const auto found = evaluated_.find(id);
    return found != evaluated_.end() ? found->second : id;
  }

  Node evaluated_copy(const Node& node) const {
    Node copy = {.op_type = node.op_type,
                 .domain = node.domain,
                 .opset = node.opset,
                 .attributes = node.attributes};
    for (const ValueId id : node.inputs) copy.inputs.push_back(at(id));
    for (const ValueId id : node.outputs) copy.outputs.push_back(at(id));
    return copy;
  }

  void forward(const Node& node) {
    const bool moves = std::ranges::any_of(node.inputs, [&](ValueId id) { return at(id) != id; });
    if (moves) {
      SARD_REQUIRE(node.subgraphs.empty(), ErrorCode::kUnsupported,
                   "{} cannot be evaluated again at other values", describe(node));
      Node copy = evaluated_copy(node);
      for (size_t index = 0; index < copy.outputs.size(); ++index) {
        if (copy.outputs[index] == kAbsent) continue;
        copy.outputs[index] = graph_.add_value();
        evaluated_.try_emplace(node.outputs[index], copy.outputs[index]);
      }
      emitter_.add(std::move(copy));
    }
    if (std::ranges::none_of(node.inputs, [&](ValueId id) { return varying_.contains(id); }))
      return;
    for (const ValueId id : node.outputs) {
      if (id == kAbsent || bound_.contains(id)) continue;
      if (kFloatTypes.contains(graph_.value(id).info.type.element)) varying_.insert(id);
    }
  }

  void backward(const Node& node) {
    for (size_t output = 0; output < node.outputs.size(); ++output) {
      const ValueId result = node.outputs[output];
      if (bound_.contains(result) || !adjoints_.contains(result)) continue;
      const Node evaluated = evaluated_copy(node);
      for (size_t input = 0; input < node.inputs.size(); ++input) {
        if (!varying_.contains(node.inputs[input])) continue;
        const ValueId term = derivative(emitter_, evaluated, input, output, adjoints_[result]);
        if (term == kAbsent) continue;
        const auto [sum, is_first] = adjoints_.try_emplace(node.inputs[input], term);
        if (!is_first) sum->second = emitter_.apply("Add", {sum->second, term});
      }
    }
  }

  Graph& graph_;
  NodeEmitter& emitter_;
  std::unordered_set<ValueId> bound_;    // what xs and zs name
  std::unordered_set<ValueId> varying_;  // what depends on xs
  std::unordered_map<ValueId, ValueId> evaluated_;
  std::unordered_map<ValueId, ValueId> adjoints_;
};

class Expander {
 public:
  Expander(Graph& graph, PassContext& context) : graph_(graph), context_(context) {}

  // `depth` counts the Gradient nodes that wait for this one, as those of a higher order do.
  void expand(NodeId id, int depth) {
    SARD_REQUIRE(depth <= kMaxGradientOrder,
                 "the gradient depends on itself, or its order exceeds the limit of {}",
                 kMaxGradientOrder);
    SARD_REQUIRE(++expansions_ <= kMaxGradientNodes, ErrorCode::kUnsupported,
                 "the graph has more Gradient nodes than the limit of {}", kMaxGradientNodes);
    const Node& node = graph_.node(id);
    const ValueId y = find(node.attributes.get_string("y"));
    std::vector<ValueId> named;
    for (const char* list : {"xs", "zs"}) {
      for (const std::string& name : node.attributes.get_strings(list)) named.push_back(find(name));
    }
    NodeEmitter emitter(graph_, context_, producer_opset(y), emitted_);
    Differentiation differentiation(graph_, emitter);
    for (size_t index = 0; index < named.size(); ++index) {
      differentiation.bind(named[index], node.inputs[index], node.output(index) != kAbsent);
    }
    std::vector<NodeId> nodes = differentiation.trace(y);
    for (size_t index = 0; index < nodes.size();) {
      if (!is_gradient(graph_.node(nodes[index++]))) continue;
      expand(nodes[index - 1], depth + 1);
      nodes = differentiation.trace(y);
      index = 0;
    }
    differentiation.run(nodes, y);
    const std::vector<ValueId> outputs = take_node(graph_, id).outputs;
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (outputs[index] == kAbsent) continue;
      emitter.add({.op_type = "Identity",
                   .opset = emitter.opset(),
                   .inputs = {differentiation.gradient_for(named[index])},
                   .outputs = {outputs[index]}});
    }
  }

 private:
  ValueId find(std::string_view name) {
    if (names_.empty()) {
      for (ValueId id = 0; id < graph_.value_count(); ++id) {
        if (!graph_.value(id).name.empty()) names_.emplace(graph_.value(id).name, id);
      }
    }
    const auto found = names_.find(name);
    SARD_REQUIRE(found != names_.end(), "'{}' is no value of the node's graph", name);
    return found->second;
  }

  int producer_opset(ValueId y) const {
    const NodeId producer = graph_.value(y).producer;
    return producer != kNoNode && graph_.node(producer).domain.empty() ? graph_.node(producer).opset
                                                                       : 0;
  }

  Graph& graph_;
  PassContext& context_;
  std::unordered_map<std::string_view, ValueId> names_;
  int64_t emitted_ = 0;
  int expansions_ = 0;
};

}  // namespace

void expand_gradients(Graph& graph, PassContext& context) {
  Expander expander(graph, context);
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    for (Subgraph& subgraph : graph.node(id).subgraphs) expand_gradients(*subgraph.graph, context);
    if (!is_gradient(graph.node(id))) continue;
    const std::string label = describe(graph.node(id));
    try {
      expander.expand(id, 1);
    } catch (Error& error) {
      error.add_context(label);
      throw;
    }
  }
}

}  // namespace sard

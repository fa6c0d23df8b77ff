#include "passes/resolve/half_precision.h"

#include <algorithm>
#include <unordered_map>

#include "passes/framework/analysis.h"
#include "passes/framework/rewrite.h"
#include "registry/signature.h"

namespace sard {
namespace {

bool holds_halves(const Graph& graph, ValueId id) {
  return id != kAbsent && is_half(graph.value(id).info.type);
}

NodeId add_cast(Graph& graph, ValueId from, ValueId to, DType type, int opset) {
  return graph.add_node({.op_type = "Cast",
                         .opset = opset,
                         .attributes = {{"to", static_cast<int64_t>(type)}},
                         .inputs = {from},
                         .outputs = {to},
                         .is_implicit = true});
}

int cast_opset_beside(const Node& node) {
  return std::max(node.domain.empty() ? node.opset : 0, 6);
}

// The float that a half value was computed as, or kAbsent.
ValueId unrounded(const Graph& graph, ValueId id) {
  const Node* cast = holds_halves(graph, id) ? producer_of(graph, id, "Cast") : nullptr;
  const bool rounds = cast != nullptr && cast->is_implicit;
  return rounds && is_float_tensor(graph, cast->input(0)) ? cast->input(0) : kAbsent;
}

// All readers share one cast, so that patterns see that they read the same value.
ValueId widened(Graph& graph, ValueId id, int opset, std::vector<NodeId>& added) {
  for (const Use use : graph.value(id).uses) {
    const Node& reader = graph.node(use.node);
    if (reader.is_implicit && is_float_tensor(graph, reader.output(0))) return reader.output(0);
  }
  const ValueId wide = graph.add_value();
  graph.value(wide).info.type = {DType::kFloat32};
  added.push_back(add_cast(graph, id, wide, DType::kFloat32, opset));
  return wide;
}

bool is_control_flow(const Node& node) {
  return node.is("If") || node.is("Loop") || node.is("Scan");
}

// Whether the operator does to floats what it does to halves.
bool takes_floats(const Graph& graph, const Node& node) {
  const Signature& signature = *node.signature;
  if ((signature.definition.traits & kReadsRoundedHalves) != 0) return false;
  for (const ValueId output : node.outputs) {
    if (output != kAbsent && !graph.value(output).info.type.is_tensor()) return false;
  }
  if (node.is("Identity")) return true;
  for (size_t index = 0; index < node.own_input_count(); ++index) {
    if (!holds_halves(graph, node.inputs[index])) continue;
    const Parameter& parameter = *signature.input_at(index);
    if (parameter.any || parameter.element.variable < 0 ||
        !signature.definition.types[parameter.element.variable].types.contains(DType::kFloat32)) {
      return false;
    }
  }
  return true;
}

// These have kernels for halves, and would round what they compute.
bool computes_halves(const Node& node) {
  return node.is("DequantizeLinear") || node.op_type == "LinearAttention" ||
         (node.op_type.starts_with("Scatter") &&
          node.attributes.get_string("reduction", "none") != "none");
}

class FloatKeeper {
 public:
  // `stored` tells, for each of the graph's outputs, whether it only goes on to be the model's.
  FloatKeeper(Graph& graph, PassContext& context, const std::vector<bool>& stored)
      : graph_(graph), context_(context) {
    for (size_t index = 0; index < stored.size(); ++index) {
      const auto entry = stored_.try_emplace(graph.outputs()[index], true).first;
      entry->second &= stored[index];
    }
  }

  void run() {
    for (const NodeId id : graph_.sorted_nodes()) {
      const Node& node = graph_.node(id);
      if (!node.subgraphs.empty()) {
        cross_subgraphs(id);
      } else if (node.is("Cast") || node.is("CastLike")) {
        bypass_cast(id);
      } else if (gains_from_floats(node) && takes_floats(graph_, node)) {
        widen(id, output_types(node));
      }
    }
  }

 private:
  bool is_stored(ValueId id) const { return stored_.contains(id) && stored_.at(id); }

  // A KV cache comes in, grows and goes out in halves, so there is nothing to gain by widening it.
  bool updates_cache(const Node& node) const {
    if (!node.is("Concat") && !node.is("TensorScatter")) return false;
    const Node* copy = producer_of(graph_, node.input(0), "Identity");
    const GraphValue& past = graph_.value((copy != nullptr ? *copy : node).input(0));
    const auto stores = [&](Use use) {
      return graph_.node(use.node).is("Identity") && is_stored(graph_.node(use.node).output(0));
    };
    return past.producer == kNoNode && !past.constant &&
           (is_stored(node.output(0)) ||
            std::ranges::any_of(graph_.value(node.output(0)).uses, stores));
  }

  // Which of a subgraph's results nothing but the model's outputs will see.
  std::vector<bool> stored_results(const Node& node, const Graph& body) const {
    std::vector<bool> stored(body.outputs().size());
    for (size_t index = 0; node.is("If") && index < std::min(stored.size(), node.outputs.size());
         ++index)
      stored[index] =
          is_stored(node.outputs[index]) && graph_.value(node.outputs[index]).uses.empty();
    return stored;
  }

  // Halves that come from the model or the caller are exact, and move as they are. But a cache is
  // widened before its heads are rearranged, so that attention can be fused back to that cast.
  bool gains_from_floats(const Node& node) const {
    const auto is_cache = [&](ValueId id) {
      const NodeId writer = holds_halves(graph_, id) ? graph_.value(id).producer : kNoNode;
      return writer != kNoNode && updates_cache(graph_.node(writer));
    };
    if ((node.is("Unsqueeze") || node.is("Transpose")) && is_cache(node.input(0))) return true;
    const auto is_computed = [&](ValueId id) { return unrounded(graph_, id) != kAbsent; };
    const auto is_half_value = [&](ValueId id) { return holds_halves(graph_, id); };
    if (std::ranges::none_of(node.inputs, is_half_value)) return false;
    return computes_halves(node) ||
           (std::ranges::any_of(node.inputs, is_computed) && !updates_cache(node));
  }

  std::vector<Type> output_types(const Node& node) const {
    std::vector<Type> types;
    types.reserve(node.outputs.size());
    for (const ValueId id : node.outputs)
      types.push_back(id != kAbsent ? graph_.value(id).info.type : Type{});
    return types;
  }

  void widen(NodeId id, std::span<const Type> types) {
    const std::vector<NodeId> added = widen_halves(graph_, id, types);
    for (const NodeId node : added) analyze_node(graph_, node, context_, true);
    for (const NodeId node : added) {
      if (graph_.node(node).is_implicit) bypass_cast(node);
    }
  }

  // A cast that cannot lose anything has no reason to see a rounded value.
  void bypass_cast(NodeId id) {
    const Node& cast = graph_.node(id);
    const ValueId wide = unrounded(graph_, cast.input(0));
    if (wide == kAbsent) return;
    const DType to = graph_.value(cast.output(0)).info.type.element;
    if (to == DType::kFloat64) return graph_.set_input(id, 0, wide);
    if (to != DType::kFloat32 && to != graph_.value(cast.input(0)).info.type.element) return;
    graph_.replace_uses(cast.output(0), to == DType::kFloat32 ? wide : cast.input(0));
    graph_.remove_node(id);
  }

  // Makes an input of a subgraph a float, and the value that it was a rounding of that.
  void widen_input(Graph& body, size_t position, int opset) const {
    const ValueId narrow = std::exchange(body.inputs()[position], body.add_value());
    GraphValue& wide = body.value(body.inputs()[position]);
    wide.declared.shape = body.value(narrow).declared.shape;
    wide.info = {{DType::kFloat32}, body.value(narrow).info.shape};
    const DType type = body.value(narrow).info.type.element;
    analyze_node(body, add_cast(body, body.inputs()[position], narrow, type, opset), context_,
                 true);
  }

  // An optional that is carried from one iteration to the next has to stay of one type.
  bool has_optional_halves(const Node& node) const {
    const auto in = [](const Graph& graph, std::span<const ValueId> ids) {
      return std::ranges::any_of(ids, [&](ValueId id) {
        return id != kAbsent && graph.value(id).info.type.optional &&
               kHalfTypes.contains(graph.value(id).info.type.element);
      });
    };
    return in(graph_, node.inputs) || std::ranges::any_of(node.subgraphs, [&](const Subgraph& of) {
             return in(*of.graph, of.graph->outputs());
           });
  }

  void cross_subgraphs(NodeId id) {
    Node& node = graph_.node(id);
    const int opset = cast_opset_beside(node);
    const bool crosses = is_control_flow(node) && !has_optional_halves(node);
    bool retypes = false;
    for (size_t index = 0; index < node.subgraphs.size(); ++index) {
      Graph& body = *node.subgraphs[index].graph;
      const size_t own_count = body.inputs().size() - node.subgraphs[index].capture_count;
      for (size_t position = 0; position < body.inputs().size(); ++position) {
        if (!holds_halves(body, body.inputs()[position])) continue;
        if (position < own_count) {
          if (crosses) widen_input(body, position, opset);
          retypes |= crosses;
          continue;
        }
        const size_t input = node.first_capture(index) + position - own_count;
        const ValueId wide = unrounded(graph_, node.inputs[input]);
        if (wide == kAbsent) continue;
        graph_.set_input(id, input, wide);
        widen_input(body, position, opset);
      }
      FloatKeeper(body, context_, stored_results(node, body)).run();
    }
    if (!crosses) return;
    std::vector<Type> types = output_types(node);
    if (widen_results(node, types) || retypes) widen(id, types);
  }

  // Makes the subgraphs' results floats: all of a loop's, and of an If those that a branch
  // computes and a node reads. The others are cleared in `types`, which are those of the node's
  // outputs.
  bool widen_results(const Node& node, std::vector<Type>& types) const {
    bool changed = false;
    std::vector<std::vector<ValueId>> results;
    results.reserve(node.subgraphs.size());
    for (const Subgraph& subgraph : node.subgraphs) results.push_back(subgraph.graph->outputs());
    const std::vector<bool> stored = stored_results(node, *node.subgraphs[0].graph);
    for (size_t position = 0; position < results[0].size(); ++position) {
      if (!holds_halves(*node.subgraphs[0].graph, results[0][position])) continue;
      const auto is_computed = [&](const Subgraph& branch) {
        return unrounded(*branch.graph, branch.graph->outputs()[position]) != kAbsent;
      };
      if (stored[position] ||
          (node.is("If") && std::ranges::none_of(node.subgraphs, is_computed))) {
        if (position < types.size()) types[position] = {};
        continue;
      }
      for (size_t index = 0; index < results.size(); ++index) {
        Graph& body = *node.subgraphs[index].graph;
        const ValueId narrow = results[index][position];
        ValueId wide = unrounded(body, narrow);
        std::vector<NodeId> casts;  // They are analysed along with the node.
        if (wide == kAbsent) wide = widened(body, narrow, cast_opset_beside(node), casts);
        body.value(wide).declared.shape = body.value(narrow).declared.shape;
        results[index][position] = wide;
      }
      changed = true;
    }
    for (size_t index = 0; changed && index < results.size(); ++index)
      node.subgraphs[index].graph->set_outputs(std::move(results[index]));
    return changed;
  }

  Graph& graph_;
  PassContext& context_;
  std::unordered_map<ValueId, bool> stored_;
};

// The model's own unread nodes stay: without optimization, the graph runs as written.
void remove_unread_casts(Graph& graph) {
  for (NodeId id = graph.node_count() - 1; id >= 0; --id) {
    const Node& node = graph.node(id);
    if (node.removed) continue;
    for (const Subgraph& subgraph : node.subgraphs) remove_unread_casts(*subgraph.graph);
    if (node.is_implicit && is_unread(graph.value(node.output(0)))) graph.remove_node(id);
  }
}

}  // namespace

std::vector<NodeId> widen_halves(Graph& graph, NodeId id, std::span<const Type> output_types) {
  Node wide = take_node(graph, id);
  const int opset = cast_opset_beside(wide);
  std::vector<NodeId> added;
  for (ValueId& input : std::span(wide.inputs).first(wide.own_input_count())) {
    if (holds_halves(graph, input)) input = widened(graph, input, opset, added);
  }
  const auto middle = std::ssize(added);
  for (size_t index = 0; index < output_types.size(); ++index) {
    if (wide.outputs[index] == kAbsent || !is_half(output_types[index])) continue;
    const ValueId narrow = std::exchange(wide.outputs[index], graph.add_value());
    added.push_back(
        add_cast(graph, wide.outputs[index], narrow, output_types[index].element, opset));
  }
  added.insert(added.begin() + middle, graph.add_node(std::move(wide)));
  return added;
}

ValueId half_weights_behind(const Graph& graph, ValueId id) {
  const Node* cast = is_float_tensor(graph, id) ? producer_of(graph, id, "Cast") : nullptr;
  const Tensor* weights = cast != nullptr ? graph.constant(cast->input(0)) : nullptr;
  const bool fits =
      weights != nullptr && weights->rank() == 2 && kHalfTypes.contains(weights->type());
  return fits ? cast->input(0) : kAbsent;
}

void keep_floats_between_nodes(Graph& graph, PassContext& context) {
  FloatKeeper(graph, context, std::vector(graph.outputs().size(), true)).run();
  remove_unread_casts(graph);
}

}  // namespace sard

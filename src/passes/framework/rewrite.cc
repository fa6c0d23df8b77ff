#include "passes/framework/rewrite.h"

#include <algorithm>

#include "ops/common/layout_perms.h"
#include "passes/framework/analysis.h"

namespace sard {
namespace {

// Frees an unread constant, and returns the node that may have become unused.
NodeId drop_reader(Graph& graph, ValueId id) {
  if (id == kAbsent) return kNoNode;
  GraphValue& value = graph.value(id);
  if (is_unread(value)) value.constant.reset();
  return value.producer;
}

}  // namespace

const Node* producer_of(const Graph& graph, ValueId id, std::string_view op_type,
                        std::string_view domain) {
  if (id == kAbsent || graph.value(id).producer == kNoNode) return nullptr;
  const Node& node = graph.node(graph.value(id).producer);
  return node.is(op_type, domain) ? &node : nullptr;
}

bool has_one_use(const Graph& graph, ValueId id) {
  return id != kAbsent && graph.value(id).uses.size() == 1 && graph.value(id).output_uses == 0;
}

const Node* only_consumer(const Graph& graph, ValueId id, std::string_view op_type,
                          std::string_view domain) {
  if (!has_one_use(graph, id)) return nullptr;
  const Node& node = graph.node(graph.value(id).uses[0].node);
  return node.is(op_type, domain) ? &node : nullptr;
}

bool has_trait(const Node& node, uint32_t traits) {
  return !node.removed && (node.signature->definition.traits & traits) != 0;
}

ValueId other_input(const Node& node, ValueId known) {
  return node.input(node.input(0) == known ? 1 : 0);
}

bool is_float_tensor(const Graph& graph, ValueId id) {
  return id != kAbsent && graph.value(id).info.type == Type{DType::kFloat32};
}

std::optional<int> rank_of(const Graph& graph, ValueId id) {
  if (id == kAbsent) return std::nullopt;
  const std::optional<Dims>& shape = graph.value(id).info.shape;
  return shape ? std::optional(shape->rank()) : std::nullopt;
}

std::optional<float> float_scalar(const Graph& graph, ValueId id, int max_rank) {
  const Tensor* constant = graph.constant(id);
  if (constant == nullptr || constant->type() != DType::kFloat32 || constant->size() != 1 ||
      constant->rank() > max_rank) {
    return std::nullopt;
  }
  return *constant->data<float>();
}

Node take_node(Graph& graph, NodeId id) {
  Node& source = graph.node(id);
  Node node = {.op_type = std::move(source.op_type),
               .domain = std::move(source.domain),
               .opset = source.opset,
               .name = std::move(source.name),
               .overload = std::move(source.overload),
               .attributes = std::move(source.attributes),
               .inputs = source.inputs,
               .outputs = source.outputs,
               .subgraphs = std::move(source.subgraphs)};
  graph.remove_node(id);
  return node;
}

Node fused_node(std::string op_type, const Node& origin, std::vector<ValueId> inputs,
                Attributes attributes) {
  return {.op_type = std::move(op_type),
          .domain = std::string(kFusedDomain),
          .name = origin.name,
          .attributes = std::move(attributes),
          .inputs = std::move(inputs)};
}

Node copy_of_node(const Node& node) {
  return {.op_type = node.op_type,
          .domain = node.domain,
          .opset = node.opset,
          .name = node.name,
          .attributes = node.attributes,
          .inputs = node.inputs};
}

Node transpose_node(ValueId input, Ints perm) {
  return {.op_type = "Transpose",
          .opset = 21,
          .attributes = {{"perm", std::move(perm)}},
          .inputs = {input}};
}

NodeId Rewriter::add(Node node) {
  const NodeId id = graph_.add_node(std::move(node));
  if (context_ != nullptr) analyze_node(graph_, id, *context_, true);
  return id;
}

ValueId Rewriter::emit(Node node) {
  const ValueId output = graph_.add_value();
  node.outputs = {output};
  add(std::move(node));
  return output;
}

NodeId Rewriter::replace(ValueId output, Node node) {
  const NodeId old = graph_.value(output).producer;
  const std::vector<ValueId> old_inputs = graph_.node(old).inputs;
  graph_.remove_node(old);
  node.outputs = {output};
  const NodeId id = add(std::move(node));
  // Use counts must be right for the patterns that the same pass looks for next.
  for (const ValueId input : old_inputs) remove_if_unused(graph_, drop_reader(graph_, input));
  return id;
}

void Rewriter::replace_channels_last(ValueId output, int rank, Node node) {
  node.inputs[0] = emit(transpose_node(node.inputs[0], ops::channels_last_perm(rank)));
  replace(output, transpose_node(emit(std::move(node)), ops::channels_first_perm(rank)));
}

void Rewriter::replace_all(NodeId id, Node node, FunctionRef<Node(ValueId)> finish) {
  const std::vector<ValueId> inputs = graph_.node(id).inputs;
  const std::vector<ValueId> outputs = graph_.node(id).outputs;
  graph_.remove_node(id);
  for (size_t index = 0; index < outputs.size(); ++index)
    node.outputs.push_back(graph_.add_value());
  const std::vector<ValueId> results = node.outputs;
  add(std::move(node));
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (outputs[index] == kAbsent) continue;
    Node last = finish(results[index]);
    last.outputs = {outputs[index]};
    add(std::move(last));
  }
  for (const ValueId input : inputs) {
    if (input != kAbsent) remove_if_unused(graph_, graph_.value(input).producer);
  }
}

void remove_if_unused(Graph& graph, NodeId id) {
  for (std::vector<NodeId> pending = {id}; !pending.empty();) {
    const NodeId next = pending.back();
    pending.pop_back();
    if (next == kNoNode || graph.node(next).removed) continue;
    const bool unread = std::ranges::all_of(graph.node(next).outputs, [&](ValueId output) {
      return output == kAbsent || is_unread(graph.value(output));
    });
    if (!unread) continue;
    const std::vector<ValueId> inputs = graph.node(next).inputs;
    graph.remove_node(next);
    for (const ValueId input : inputs) pending.push_back(drop_reader(graph, input));
  }
}

void remove_unused(Graph& graph) {
  for (NodeId id = graph.node_count() - 1; id >= 0; --id) remove_if_unused(graph, id);
  for (ValueId id = 0; id < graph.value_count(); ++id) drop_reader(graph, id);
}

}  // namespace sard

#include "ir/graph.h"

#include <algorithm>
#include <utility>

namespace sard {
namespace {

// The blocks that two empty deques allocate, roughly.
constexpr int64_t kEmptyGraphBytes = 1536;

int64_t bytes_held_by(const Node& node) {
  auto bytes = static_cast<int64_t>(
      node.op_type.size() + node.domain.size() + node.name.size() + node.overload.size() +
      (node.inputs.size() + node.outputs.size()) * (sizeof(ValueId) + sizeof(Use)));
  for (const auto& [name, value] : node.attributes.entries()) {
    bytes += std::ssize(name) + copy_size(value);
  }
  return bytes;
}

}  // namespace

size_t Node::own_input_count() const {
  size_t count = inputs.size();
  for (const Subgraph& subgraph : subgraphs) count -= subgraph.capture_count;
  return count;
}

size_t Node::first_capture(size_t index) const {
  size_t position = own_input_count();
  for (size_t before = 0; before < index; ++before) position += subgraphs[before].capture_count;
  return position;
}

std::string describe(const Node& node) {
  if (node.name.empty()) return fmt::format("unnamed {} node", node.op_type);
  return fmt::format("node '{}' ({})", node.name, node.op_type);
}

Graph::Graph() { charge_.add(sizeof(Graph) + kEmptyGraphBytes); }

ValueId Graph::add_value(std::string name) {
  charge_.add(static_cast<int64_t>(sizeof(GraphValue) + name.size()));
  values_.emplace_back().name = std::move(name);
  return value_count() - 1;
}

ValueId Graph::add_constant(Tensor tensor, std::string name) {
  const ValueId id = add_value(std::move(name));
  set_constant(id, std::move(tensor));
  return id;
}

void Graph::set_constant(ValueId id, Tensor tensor) {
  values_[id].info = {{tensor.type()}, to_dims(tensor.shape())};
  values_[id].constant = tensor.owns_data() ? std::move(tensor) : tensor.clone();
}

const Tensor* Graph::constant(ValueId id) const {
  return id != kAbsent && values_[id].constant ? &*values_[id].constant : nullptr;
}

NodeId Graph::add_node(Node node) {
  charge_.add(sizeof(Entry));
  MemoryCharge held;
  held.add(bytes_held_by(node));
  const NodeId id = node_count();
  std::vector<ValueId> inputs = std::exchange(node.inputs, {});
  for (const ValueId output : node.outputs) {
    if (output != kAbsent) values_[output].producer = id;
  }
  nodes_.push_back({std::move(node), {}, std::move(held)});
  set_inputs(id, std::move(inputs));
  return id;
}

void Graph::remove_node(NodeId id) {
  set_inputs(id, {});
  for (const ValueId output : node(id).outputs) {
    if (output != kAbsent) values_[output].producer = kNoNode;
  }
  node(id) = Node();
  node(id).removed = true;
  nodes_[id].charge = {};
}

void Graph::link(NodeId node, size_t index) {
  Entry& entry = nodes_[node];
  if (entry.node.inputs[index] == kAbsent) return;
  std::vector<Use>& uses = values_[entry.node.inputs[index]].uses;
  entry.use_positions[index] = static_cast<int32_t>(uses.size());
  uses.push_back({node, static_cast<int32_t>(index)});
}

void Graph::unlink(NodeId node, size_t index) {
  const Entry& entry = nodes_[node];
  if (entry.node.inputs[index] == kAbsent) return;
  std::vector<Use>& uses = values_[entry.node.inputs[index]].uses;
  const int32_t position = entry.use_positions[index];
  const Use moved = uses[position] = uses.back();
  nodes_[moved.node].use_positions[moved.input] = position;
  uses.pop_back();
}

void Graph::note_edit() {
  order_.reset();
  ++edits_;
}

void Graph::set_input(NodeId node, size_t index, ValueId value) {
  note_edit();
  unlink(node, index);
  nodes_[node].node.inputs[index] = value;
  link(node, index);
}

void Graph::set_inputs(NodeId node, std::vector<ValueId> values) {
  note_edit();
  Entry& entry = nodes_[node];
  for (size_t index = 0; index < entry.node.inputs.size(); ++index) unlink(node, index);
  entry.node.inputs = std::move(values);
  entry.use_positions.resize(entry.node.inputs.size());
  for (size_t index = 0; index < entry.node.inputs.size(); ++index) link(node, index);
}

void Graph::replace_uses(ValueId from, ValueId to) {
  if (from == to) return;
  GraphValue& old = values_[from];
  while (!old.uses.empty()) set_input(old.uses.back().node, old.uses.back().input, to);
  if (old.output_uses == 0) return;
  ++edits_;
  const auto moved = output_positions_.extract(from);
  for (const int32_t position : moved.mapped()) {
    outputs_[position] = to;
    output_positions_[to].push_back(position);
  }
  values_[to].output_uses += std::exchange(old.output_uses, 0);
}

void Graph::set_outputs(std::vector<ValueId> outputs) {
  for (const ValueId id : outputs_) --values_[id].output_uses;
  outputs_ = std::move(outputs);
  output_positions_ = {};
  for (size_t position = 0; position < outputs_.size(); ++position) {
    ++values_[outputs_[position]].output_uses;
    output_positions_[outputs_[position]].push_back(static_cast<int32_t>(position));
  }
}

std::vector<NodeId> Graph::sorted_nodes() const {
  if (!order_) order_ = sort_nodes();
  return *order_;
}

std::vector<NodeId> Graph::sort_nodes() const {
  enum State : uint8_t { kUnseen, kOpen, kDone };
  std::vector<State> states(nodes_.size(), kUnseen);
  std::vector<NodeId> order;
  std::vector<Use> path;  // each open node, with the next input to follow
  for (NodeId root = 0; root < node_count(); ++root) {
    if (node(root).removed || states[root] != kUnseen) continue;
    path.push_back({root, 0});
    while (!path.empty()) {
      const NodeId id = path.back().node;
      const auto next = static_cast<size_t>(path.back().input++);
      states[id] = kOpen;
      if (next == node(id).inputs.size()) {
        states[id] = kDone;
        order.push_back(id);
        path.pop_back();
        continue;
      }
      const ValueId input = node(id).inputs[next];
      const NodeId producer = input == kAbsent ? kNoNode : values_[input].producer;
      if (producer == kNoNode || states[producer] == kDone) continue;
      SARD_REQUIRE(states[producer] == kUnseen, ErrorCode::kInvalidModel,
                   "the graph has a cycle through value '{}' and {}", values_[input].name,
                   describe(node(id)));
      path.push_back({producer, 0});
    }
  }
  return order;
}

void Graph::verify() const {
  std::vector<bool> is_input(values_.size());
  for (const ValueId id : inputs_) is_input[id] = true;
  for (ValueId id = 0; id < value_count(); ++id) {
    const GraphValue& entry = values_[id];
    const int sources =
        int{is_input[id]} + int{entry.constant.has_value()} + int{entry.producer != kNoNode};
    const bool used = !entry.uses.empty() || entry.output_uses > 0;
    SARD_REQUIRE(sources == 1 || (sources == 0 && !used), ErrorCode::kInternal,
                 "value '{}' has {} sources", entry.name, sources);
    for (const Use use : entry.uses) {
      SARD_REQUIRE(!node(use.node).removed && node(use.node).inputs[use.input] == id,
                   ErrorCode::kInternal, "value '{}' has a stale use", entry.name);
    }
  }
  const std::vector<NodeId> order = sort_nodes();
  SARD_REQUIRE(!order_ || *order_ == order, ErrorCode::kInternal, "the order of nodes is stale");
  for (const NodeId id : order) {
    for (const ValueId output : node(id).outputs) {
      SARD_REQUIRE(output == kAbsent || values_[output].producer == id, ErrorCode::kInternal,
                   "{} has lost an output", describe(node(id)));
    }
    for (const Subgraph& subgraph : node(id).subgraphs) subgraph.graph->verify();
  }
}

}  // namespace sard

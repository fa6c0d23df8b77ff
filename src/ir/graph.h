// The SSA graph that a model is from load to compilation.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/charges.h"
#include "ir/attributes.h"
#include "ir/domains.h"
#include "kernels/precision.h"
#include "tensor/value.h"

namespace sard {

class Graph;
class Operator;
struct Signature;

using ValueId = int32_t;
using NodeId = int32_t;

inline constexpr ValueId kAbsent = -1;  // an optional input or output that is left out
inline constexpr NodeId kNoNode = -1;

struct Use {
  NodeId node;
  int32_t input;
};

// A value is a graph input, a constant, or the output of one node.
struct GraphValue {
  std::string name;    // may be empty, and need not be unique
  ValueInfo info;      // what the analysis has proven
  ValueInfo declared;  // what the file says: only a hint
  // The elements of a small integer tensor that is made of dimensions, such as Shape's output.
  std::shared_ptr<const Dims> symbolic_elements;
  std::optional<Tensor> constant;  // owns its data
  NodeId producer = kNoNode;
  std::vector<Use> uses;  // by nodes, in no order
  int output_uses = 0;    // times that it stands among the graph's outputs
};

// A graph-valued attribute. It sees nothing outside itself: the outer values that it reads are its
// last `capture_count` inputs, which the node passes in.
struct Subgraph {
  std::string attribute;
  std::unique_ptr<Graph> graph;
  int capture_count = 0;
};

struct Node {
  std::string op_type;
  std::string domain;  // empty for ai.onnx
  int opset = 1;       // the version of `domain` that the node was written against
  std::string name;
  std::string overload;
  Attributes attributes;
  // The node's own inputs, then each subgraph's captures in turn. Change them through the Graph.
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<Subgraph> subgraphs;
  bool is_implicit = false;  // a Cast between float and halves that the model does not ask for
  Precision precision = Precision::kFloat;  // of its products; set once the graph is lowered

  // Set by the analysis. A pass that changes attributes, arity or types makes a new node instead.
  std::shared_ptr<const Signature> signature;
  std::shared_ptr<Operator> op;

  bool removed = false;

  bool is(std::string_view type, std::string_view in_domain = "") const {
    return !removed && op_type == type && domain == in_domain;
  }
  size_t own_input_count() const;
  // kAbsent past the node's own inputs, and past its outputs.
  ValueId input(size_t index) const { return index < own_input_count() ? inputs[index] : kAbsent; }
  ValueId output(size_t index) const { return index < outputs.size() ? outputs[index] : kAbsent; }
  // Where the captures of subgraphs[index] begin among the inputs.
  size_t first_capture(size_t index) const;
};

// "node 'fc1' (Gemm)", for messages.
std::string describe(const Node& node);

// References to nodes and values stay valid as the graph grows, and ids are never reused.
class Graph {
 public:
  Graph();

  ValueId add_value(std::string name = {});
  ValueId add_constant(Tensor tensor, std::string name = {});
  // Turns a value that has no producer into a constant.
  void set_constant(ValueId id, Tensor tensor);
  // The node's outputs must have no producer yet. Nodes may be added in any order.
  NodeId add_node(Node node);
  // Its outputs are left without a producer, so that another node or a constant can take them over.
  void remove_node(NodeId id);

  void set_input(NodeId node, size_t index, ValueId value);
  void set_inputs(NodeId node, std::vector<ValueId> values);
  // Redirects nodes and graph outputs alike.
  void replace_uses(ValueId from, ValueId to);

  GraphValue& value(ValueId id) { return values_[id]; }
  const GraphValue& value(ValueId id) const { return values_[id]; }
  Node& node(NodeId id) { return nodes_[id].node; }
  const Node& node(NodeId id) const { return nodes_[id].node; }
  ValueId value_count() const { return static_cast<ValueId>(values_.size()); }
  NodeId node_count() const { return static_cast<NodeId>(nodes_.size()); }  // with removed ones

  // Null unless the value is present and constant.
  const Tensor* constant(ValueId id) const;

  std::vector<ValueId>& inputs() { return inputs_; }
  const std::vector<ValueId>& inputs() const { return inputs_; }
  const std::vector<ValueId>& outputs() const { return outputs_; }
  void set_outputs(std::vector<ValueId> outputs);

  // The live nodes, producers first, and otherwise in the order of their ids. Throws on a cycle.
  // The order is kept until an edge changes, so only one thread may ask at a time.
  std::vector<NodeId> sorted_nodes() const;

  // Grows whenever a node or an edge changes.
  uint64_t edits() const { return edits_; }

  // Throws kInternal if use lists or producers are inconsistent, here or in a subgraph.
  void verify() const;

  std::string name;

 private:
  struct Entry {
    Node node;
    std::vector<int32_t> use_positions;  // of each input in its value's list, for quick removal
    MemoryCharge charge;                 // for what the node points to
  };

  void note_edit();
  void link(NodeId node, size_t index);
  void unlink(NodeId node, size_t index);
  std::vector<NodeId> sort_nodes() const;

  std::deque<GraphValue> values_;
  std::deque<Entry> nodes_;
  std::vector<ValueId> inputs_;
  std::vector<ValueId> outputs_;
  std::unordered_map<ValueId, std::vector<int32_t>> output_positions_;
  mutable std::optional<std::vector<NodeId>> order_;  // most passes change nothing
  uint64_t edits_ = 0;
  MemoryCharge charge_;  // for values_ and nodes_
};

}  // namespace sard

// Helpers for finding and replacing patterns.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "passes/framework/pass.h"

namespace sard {

// The node that makes the value, if it is of this type; otherwise null.
const Node* producer_of(const Graph& graph, ValueId id, std::string_view op_type,
                        std::string_view domain = "");

inline bool is_unread(const GraphValue& value) {
  return value.uses.empty() && value.output_uses == 0;
}

// Whether exactly one input of one node reads the value, and it is no output of the graph.
bool has_one_use(const Graph& graph, ValueId id);

// The node that is the value's one use, if it is of this type; otherwise null.
const Node* only_consumer(const Graph& graph, ValueId id, std::string_view op_type,
                          std::string_view domain = "");

// Whether an analysed node is there, and has one of the traits.
bool has_trait(const Node& node, uint32_t traits);

// The input of a two-input node that is not `known`.
ValueId other_input(const Node& node, ValueId known);

bool is_float_tensor(const Graph& graph, ValueId id);

std::optional<int> rank_of(const Graph& graph, ValueId id);

// A float constant of one element and of at most `max_rank` axes, so that it broadcasts harmlessly.
std::optional<float> float_scalar(const Graph& graph, ValueId id, int max_rank);

// Removes a node, and returns it without its operator, to be changed and added again.
Node take_node(Graph& graph, NodeId id);

// A node of the fused domain, named after the node that it mainly stands for.
Node fused_node(std::string op_type, const Node& origin, std::vector<ValueId> inputs,
                Attributes attributes = {});

template <class Parameters>
Node fused_node(std::string op_type, const Node& origin, std::vector<ValueId> inputs,
                const Parameters& parameters) {
  Node node = fused_node(std::move(op_type), origin, std::move(inputs));
  node.attributes.set_parameters(parameters);
  return node;
}

// The node without its outputs and its operator.
Node copy_of_node(const Node& node);

Node transpose_node(ValueId input, Ints perm);

// Removes a node if nothing reads it, and then the producers that this leaves unread.
void remove_if_unused(Graph& graph, NodeId id);

// Removes every unread node, and frees every unread constant.
void remove_unused(Graph& graph);

// How a pass adds nodes. Each is analysed at once, so that the next match can rely on it.
class Rewriter {
 public:
  // Without a context, the graph is one that has yet to be analysed.
  Rewriter(Graph& graph, PassContext* context) : graph_(graph), context_(context) {}

  Graph& graph() const { return graph_; }
  PassContext& context() const { return *context_; }

  NodeId add(Node node);
  // Gives the node one new output, and returns that.
  ValueId emit(Node node);
  // Makes the node the producer of `output` in place of the present one, which must have no other
  // output, and removes the nodes that only that one read.
  NodeId replace(ValueId output, Node node);
  // The same for a node that is channels-last in its first input and its output.
  void replace_channels_last(ValueId output, int rank, Node node);
  // Replaces a node of any number of outputs. Each of the old ones is then made by finish(new one).
  void replace_all(NodeId id, Node node, FunctionRef<Node(ValueId)> finish);

 private:
  Graph& graph_;
  PassContext* context_;
};

}  // namespace sard

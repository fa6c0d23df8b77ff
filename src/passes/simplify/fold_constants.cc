#include "passes/passes.h"

#include <algorithm>

#include "passes/framework/analysis.h"
#include "passes/resolve/half_precision.h"
#include "passes/simplify/folding_budget.h"
#include "registry/invoke.h"

namespace sard {
namespace {

// A result may exceed this only in proportion to the constants that it replaces.
constexpr int64_t kSmallResultBytes = int64_t{1} << 20;
constexpr int64_t kMaxGrowth = 4;

// Shape arithmetic costs about what loading its node did, so it needs no budget.
constexpr int64_t kTrivialWork = 1024;

bool spend(std::optional<int64_t> work, int64_t& budget) {
  if (!work || *work > std::max(budget, kTrivialWork)) return false;
  budget -= *work;
  return true;
}

bool spend_on(const Node& node, std::span<const Value> inputs, std::span<const Value> outputs,
              int64_t& budget) {
  // Measuring texts takes a pass over them, even if the node is then left to the run.
  int64_t measuring = 0;
  for (const Value& input : inputs) {
    const Tensor& tensor = input.tensor();
    if (tensor.type() == DType::kString && tensor.bytes() != nullptr)
      measuring += tensor.byte_size();
  }
  return spend(measuring, budget) && spend(folding_work(node, inputs, outputs), budget);
}

// The node's inputs, as far as its operator reads them; nothing if one is not known.
std::optional<std::vector<Value>> known_inputs(const Graph& graph, const Node& node) {
  const bool shapes_only = (node.signature->definition.traits & kReadsShapesOnly) != 0;
  const auto is_known = [&](ValueId id) {
    if (id == kAbsent || graph.constant(id) != nullptr) return true;
    const ValueInfo& info = graph.value(id).info;
    return shapes_only && info.type.is_tensor() && info.shape && all_known(*info.shape);
  };
  if (!std::ranges::all_of(node.inputs, is_known)) return std::nullopt;
  std::vector<Value> inputs(node.inputs.size());
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (node.inputs[index] == kAbsent) continue;
    const GraphValue& value = graph.value(node.inputs[index]);
    inputs[index] = value.constant ? *value.constant
                                   : Tensor::borrow(value.info.type.element,
                                                    to_shape(*value.info.shape), nullptr);
  }
  return inputs;
}

std::vector<Value*> operands_for(std::vector<Value>& values, const std::vector<ValueId>& ids) {
  std::vector<Value*> operands(ids.size());
  for (size_t index = 0; index < ids.size(); ++index) {
    if (ids[index] != kAbsent) operands[index] = &values[index];
  }
  return operands;
}

int64_t total_bytes(const std::vector<Value>& values) {
  int64_t bytes = 0;
  for (const Value& value : values) bytes = checked_add(bytes, value.tensor().byte_size());
  return bytes;
}

std::optional<std::vector<Value>> evaluate(const Graph& graph, const Node& node, int64_t& budget) {
  const OperatorDef& definition = node.signature->definition;
  if ((definition.traits & (kImpure | kKeepUnfolded)) != 0 || !node.subgraphs.empty())
    return std::nullopt;
  std::optional<std::vector<Value>> inputs = known_inputs(graph, node);
  if (!inputs) return std::nullopt;
  std::vector<Value> outputs(node.outputs.size());
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (node.outputs[index] == kAbsent) continue;
    const Type type = graph.value(node.outputs[index]).info.type;
    if (!type.is_tensor()) return std::nullopt;
    outputs[index] = Tensor::borrow(type.element, {0}, nullptr);
  }
  const std::vector<Value*> input_operands = operands_for(*inputs, node.inputs);
  const std::vector<Value*> output_operands = operands_for(outputs, node.outputs);
  Call call = {.inputs = input_operands, .outputs = output_operands};
  // A node without inputs holds its result in its attributes already.
  const auto is_too_large = [&] {
    return !node.inputs.empty() && total_bytes(outputs) > kSmallResultBytes &&
           total_bytes(outputs) / kMaxGrowth > total_bytes(*inputs);
  };
  if ((definition.traits & kDynamicOutputs) != 0) {
    if (!spend_on(node, *inputs, outputs, budget)) return std::nullopt;
    RunContext context(call);
    node.op->run(context);
    // An output may be borrowed from the operator's state, which ends with the call.
    for (Value* output : output_operands) {
      if (output != nullptr) *output = output->retained();
    }
    budget -= node.inputs.empty() ? 0 : total_bytes(outputs);
    return is_too_large() ? std::nullopt : std::optional(std::move(outputs));
  }
  infer_outputs(*node.op, call);
  if (is_too_large() || !spend_on(node, *inputs, outputs, budget)) return std::nullopt;
  if ((definition.traits & kView) != 0 && outputs.size() == 1) {
    outputs[0].tensor().share_data((*inputs)[0].tensor());
  } else {
    run_on_heap(*node.op, call);
  }
  return outputs;
}

// The output of shape arithmetic whose symbols have all dropped out.
std::optional<std::vector<Value>> settled_elements(const Graph& graph, const Node& node) {
  if (node.outputs.size() != 1 || node.outputs[0] == kAbsent) return std::nullopt;
  const GraphValue& value = graph.value(node.outputs[0]);
  if (!value.symbolic_elements || !all_known(*value.symbolic_elements)) return std::nullopt;
  const Shape numbers = to_shape(*value.symbolic_elements);
  Tensor tensor(value.info.type.element, to_shape(*value.info.shape));
  dispatch<int64_t, bool>(tensor.type(),
                          [&]<class T>() { std::ranges::copy(numbers, tensor.data<T>()); });
  return std::vector<Value>{tensor};
}

bool is_for_products(const Graph& graph, const Node& cast) {
  return half_weights_behind(graph, cast.output(0)) != kAbsent &&
         std::ranges::all_of(graph.value(cast.output(0)).uses, [&](Use use) {
           const Node& reader = graph.node(use.node);
           return use.input == 1 && (reader.is("MatMul") || reader.is("Gemm")) &&
                  graph.constant(reader.input(0)) == nullptr;
         });
}

void fold_node(Graph& graph, NodeId id, int64_t& budget) {
  const Node& node = graph.node(id);
  std::optional<std::vector<Value>> results;
  try {
    results = settled_elements(graph, node);
    if (!results) results = evaluate(graph, node, budget);
  } catch (const Error&) {
    return;  // The node may lie in a branch that is never taken; if not, the run reports it.
  }
  if (!results) return;
  // The outputs change hands, so that the inputs that only this node read are freed at once.
  const std::vector<ValueId> outputs = node.outputs;
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (outputs[index] == kAbsent) continue;
    graph.replace_uses(outputs[index], graph.add_constant((*results)[index].tensor(),
                                                          graph.value(outputs[index]).name));
  }
  remove_if_unused(graph, id);
}

}  // namespace

void fold_constants(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  PassContext& context = rewriter.context();
  const uint64_t edits = graph.edits();
  for (const NodeId id : graph.sorted_nodes()) {
    // What was folded so far may settle this node's shapes, and so fold the shape arithmetic on it.
    if (graph.edits() != edits && !graph.node(id).removed) analyze_node(graph, id, context, true);
    const Node& node = graph.node(id);
    if (node.removed || (context.keeps_half_weights && is_for_products(graph, node))) continue;
    fold_node(graph, id, context.folding_budget);
  }
}

void fold_half_weights(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  PassContext& context = rewriter.context();
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    if (graph.node(id).is("Cast") && is_for_products(graph, graph.node(id)))
      fold_node(graph, id, context.folding_budget);
  }
}

}  // namespace sard

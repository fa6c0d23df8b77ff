#include "passes/framework/analysis.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "ops/contrib/formula.h"
#include "passes/framework/symbolic_elements.h"
#include "passes/resolve/half_precision.h"

namespace sard {
namespace {

using OperatorCounts = std::map<std::tuple<std::string, std::string, int>, int>;

void count_unsupported(const Graph& graph, const Registry& registry, OperatorCounts& counts) {
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    const Node& node = graph.node(id);
    if (node.removed) continue;
    if (!registry.find(node.domain, node.op_type, node.opset)) {
      ++counts[{node.domain.empty() ? "ai.onnx" : node.domain, node.op_type, node.opset}];
    }
    for (const Subgraph& subgraph : node.subgraphs)
      count_unsupported(*subgraph.graph, registry, counts);
  }
}

void analyze_graph(Graph& graph, PassContext& context, bool may_not_run) {
  for (const NodeId id : graph.sorted_nodes()) analyze_node(graph, id, context, may_not_run);
}

class SymbolicShapes final : public ShapeContext {
 public:
  SymbolicShapes(Graph& graph, Node& node, PassContext& context, std::span<const Type> output_types)
      : graph_(graph), node_(node), context_(context) {
    for (const Type& type : output_types) outputs.push_back({type, std::nullopt});
  }

  size_t input_count() const override { return node_.own_input_count(); }
  size_t output_count() const override { return outputs.size(); }
  bool has_input(size_t index) const override { return node_.input(index) != kAbsent; }
  Type type(size_t index) const override {
    return has_input(index) ? input(index).info.type : Type{};
  }
  bool has_shape(size_t index) const override {
    return has_input(index) && input(index).info.shape.has_value();
  }

  Dims shape(size_t index) const override {
    if (!input(index).info.shape) throw Undetermined{};
    return *input(index).info.shape;
  }

  const Tensor& value(size_t index) const override {
    if (!input(index).constant) throw Undetermined{};
    return *input(index).constant;
  }

  Dims dims(size_t index) const override {
    if (input(index).constant) return ShapeContext::dims(index);
    if (input(index).symbolic_elements) return *input(index).symbolic_elements;
    return Dims::filled(product(shape(index)).value(), Dim());
  }

  void set_type(size_t output, Type type) override {
    if (output < outputs.size()) outputs[output].type = type;
  }

  void set_shape(size_t output, const Dims& shape) override {
    if (output >= outputs.size()) return;
    for (const Dim dim : shape) {
      SARD_REQUIRE(!dim.known() || dim.value() >= 0, "output {} would have shape {}", output,
                   shape);
    }
    outputs[output].shape = shape;
  }

  std::vector<ValueInfo> infer_subgraph(size_t index, std::span<const ValueInfo> inputs) override {
    const Subgraph& subgraph = node_.subgraphs[index];
    Graph& body = *subgraph.graph;
    const size_t own_count = body.inputs().size() - subgraph.capture_count;
    SARD_REQUIRE(own_count == inputs.size(), "subgraph '{}' must have {} inputs, but has {}",
                 subgraph.attribute, inputs.size(), own_count);
    for (size_t position = 0; position < body.inputs().size(); ++position) {
      GraphValue& value = body.value(body.inputs()[position]);
      if (position >= own_count) {
        const GraphValue& outer =
            graph_.value(node_.inputs[node_.first_capture(index) + position - own_count]);
        value.info = outer.info;
        value.symbolic_elements = outer.symbolic_elements;
        continue;
      }
      value.info = inputs[position];
      if (!value.info.type.defined()) value.info.type = value.declared.type;
      SARD_REQUIRE(value.info.type.defined(), "input '{}' of subgraph '{}' has no type", value.name,
                   subgraph.attribute);
      name_unknown_dims(value.info, context_);
    }
    analyze_graph(body, context_, true);
    std::vector<ValueInfo> results;
    for (const ValueId output : body.outputs()) results.push_back(body.value(output).info);
    return results;
  }

  const Graph& subgraph(size_t index) const override { return *node_.subgraphs[index].graph; }

  std::vector<ValueInfo> outputs;

 private:
  const GraphValue& input(size_t index) const {
    SARD_REQUIRE(has_input(index), "input {} is required", index);
    return graph_.value(node_.inputs[index]);
  }

  Graph& graph_;
  Node& node_;
  PassContext& context_;
};

std::vector<Type> input_types_of(const Graph& graph, const Node& node) {
  std::vector<Type> types(node.own_input_count());
  for (size_t index = 0; index < types.size(); ++index) {
    if (node.inputs[index] == kAbsent) continue;
    const GraphValue& value = graph.value(node.inputs[index]);
    SARD_REQUIRE(value.info.type.defined(), "input '{}' has no type", value.name);
    types[index] = value.info.type;
  }
  return types;
}

// Operators write their required outputs whether or not the model names them.
void add_required_outputs(Graph& graph, NodeId id) {
  Node& node = graph.node(id);
  const std::vector<Parameter>& parameters = node.signature->outputs;
  for (size_t index = 0; index < std::max(parameters.size(), node.outputs.size()); ++index) {
    const Parameter* parameter = node.signature->output_at(index);
    if (node.output(index) != kAbsent || parameter == nullptr) continue;
    if (parameter->optional && !(parameter->variadic && index < node.outputs.size())) continue;
    node.outputs.resize(std::max(node.outputs.size(), index + 1), kAbsent);
    node.outputs[index] = graph.add_value();
    graph.value(node.outputs[index]).producer = id;
  }
}

void create_operator(Node& node, std::span<const Type> input_types) {
  for (const auto& [name, value] : node.attributes.entries()) {
    node.signature->check_attribute(name, attribute_kind(value));
  }
  std::vector<std::string_view> subgraph_names;
  for (const Subgraph& subgraph : node.subgraphs) {
    node.signature->check_attribute(subgraph.attribute, "graph");
    SARD_REQUIRE(std::ranges::count(subgraph_names, subgraph.attribute) == 0,
                 "attribute '{}' must hold one graph, but holds several", subgraph.attribute);
    subgraph_names.push_back(subgraph.attribute);
  }
  const OperatorDef& definition = node.signature->definition;
  node.op = definition.create(
      {definition, node.opset, node.attributes, input_types, node.outputs.size(), subgraph_names});
}

void infer_node(Graph& graph, Node& node, PassContext& context, std::span<const Type> output_types,
                bool may_not_run) {
  SymbolicShapes shapes(graph, node, context, output_types);
  try {
    node.op->infer(shapes);
  } catch (const Undetermined&) {
    // What the rule has set so far stands.
  } catch (const Error&) {
    const bool typed = std::ranges::all_of(
        shapes.outputs, [](const ValueInfo& info) { return info.type.defined(); });
    if (!may_not_run || !typed || !node.subgraphs.empty()) throw;
    for (ValueInfo& info : shapes.outputs) info.shape.reset();
  }
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (node.outputs[index] == kAbsent) continue;
    GraphValue& value = graph.value(node.outputs[index]);
    value.info = shapes.outputs[index];
    if (!value.info.type.defined() && node.signature->output_at(index)->type_text == "open") {
      // A custom operator may leave the type to the model, or else to its first input.
      const Type& declared = value.declared.type;
      value.info.type = declared.defined() && declared.is_tensor() ? declared : shapes.type(0);
    }
    SARD_REQUIRE(value.info.type.defined(), "the type of output {} cannot be worked out", index);
    node.signature->check_output_type(index, value.info.type);
    name_unknown_dims(value.info, context);
  }
  propagate_symbolic_elements(graph, node);
}

}  // namespace

void require_supported(const Graph& graph, const Registry& registry) {
  OperatorCounts counts;
  count_unsupported(graph, registry, counts);
  if (counts.empty()) return;
  std::string list;
  for (const auto& [key, count] : counts) {
    const std::string& domain = std::get<0>(key);
    SARD_REQUIRE(
        domain != "com.microsoft.nchwc" && domain != "com.ms.internal.nhwc",
        ErrorCode::kUnsupported,
        "ONNX Runtime saved this model in a layout for one processor (domain {}). Load the "
        "original model, or save it again with graph_optimization_level at most "
        "ORT_ENABLE_EXTENDED.",
        domain);
    list += fmt::format("\n  {} (domain {}, opset {}): {} node{}", std::get<1>(key), domain,
                        std::get<2>(key), count, count == 1 ? "" : "s");
  }
  fail(ErrorCode::kUnsupported,
       "the model uses operators that Sard does not have:{}\n`sard ops` lists those that it has. "
       "Export the model with other operators, or register these as custom operators.",
       list);
}

void create_operators(Graph& graph, const Registry& registry) {
  for (const NodeId id : graph.sorted_nodes()) {
    Node& node = graph.node(id);
    node.signature = registry.find(node.domain, node.op_type, node.opset);
    SARD_REQUIRE(node.signature, "there is no operator for {}", describe(node));
    create_operator(node, input_types_of(graph, node));
    for (const Subgraph& subgraph : node.subgraphs) create_operators(*subgraph.graph, registry);
  }
}

void name_unknown_dims(ValueInfo& info, PassContext& context) {
  if (!info.shape) return;
  for (Dim& dim : *info.shape) {
    if (!dim.known() && !dim.is_symbol()) dim = Dim::symbol(context.next_symbol++);
  }
}

void analyze_node(Graph& graph, NodeId id, PassContext& context, bool may_not_run) {
  Node& node = graph.node(id);
  std::vector<NodeId> replacements;
  try {
    if (!node.op) {
      node.signature = context.registry.find(node.domain, node.op_type, node.opset);
      SARD_REQUIRE(node.signature, ErrorCode::kUnsupported, "there is no such operator in opset {}",
                   node.opset);
      add_required_outputs(graph, id);
    }
    const std::vector<Type> input_types = input_types_of(graph, node);
    const std::vector<Type> output_types =
        node.signature->resolve_types(input_types, node.outputs.size());
    if ((node.signature->definition.traits & kWidensHalves) != 0 &&
        std::ranges::any_of(input_types, is_half)) {
      replacements = widen_halves(graph, id, output_types);
    } else {
      if (!node.op) create_operator(node, input_types);
      if (const auto* op = dynamic_cast<const ops::FormulaOperator*>(node.op.get())) {
        ops::Formula formula(graph, node);
        op->define(formula);
        replacements = formula.replace(id);
      } else {
        infer_node(graph, node, context, output_types, may_not_run);
      }
    }
  } catch (Error& error) {
    error.add_context(describe(node));
    throw;
  }
  for (const NodeId replacement : replacements)
    analyze_node(graph, replacement, context, may_not_run);
}

void analyze(Graph& graph, PassContext& context) { analyze_graph(graph, context, false); }

}  // namespace sard

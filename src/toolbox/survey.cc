#include "toolbox/survey.h"

#include "onnx/model_reader.h"
#include "onnx/wire.h"
#include "passes/framework/analysis.h"
#include "passes/passes.h"
#include "toolbox/declarations.h"
#include "toolbox/faults.h"

namespace sard::toolbox {
namespace {

// Looks every node up, even those whose inputs' types are unknown.
class OperatorCensus {
 public:
  OperatorCensus(const Registry& registry, std::vector<Problem>& problems)
      : registry_(registry), problems_(problems) {}

  // Returns whether the node and those within it are fit to be analysed.
  bool admit(const Node& node) {
    const auto signature = registry_.find(node.domain, node.op_type, node.opset);
    bool fit = signature != nullptr;
    if (!fit) {
      ++missing_[fmt::format("{} (domain {}, opset {})", node.op_type,
                             node.domain.empty() ? "ai.onnx" : node.domain, node.opset)];
    }
    for (const auto& entry : node.attributes.entries()) {
      if (!signature) break;
      fit &= attempt(problems_, "node", describe(node), [&] {
        signature->check_attribute(entry.first, attribute_kind(entry.second));
      });
    }
    for (const Subgraph& subgraph : node.subgraphs) {
      for (NodeId id = 0; id < subgraph.graph->node_count(); ++id)
        fit &= admit(subgraph.graph->node(id));
    }
    return fit;
  }

  void report() const {
    for (const auto& [name, count] : missing_) {
      problems_.push_back({"operator", fmt::format("Sard does not have the operator {}: {} node{}",
                                                   name, count, count == 1 ? "" : "s")});
    }
  }

 private:
  const Registry& registry_;
  std::vector<Problem>& problems_;
  std::map<std::string, int64_t> missing_;
};

// The outputs of a node that cannot be analysed get their declared types, and no shapes: those are
// only hints, and must not be folded into constants.
void analyze_what_can_be(Graph& graph, PassContext& context, std::vector<Problem>& problems) {
  OperatorCensus census(context.registry, problems);
  for (const NodeId id : graph.sorted_nodes()) {
    const Node& node = graph.node(id);
    const bool typed = std::ranges::all_of(node.inputs, [&](ValueId input) {
      return input == kAbsent || graph.value(input).info.type.defined();
    });
    const std::vector<ValueId> outputs = node.outputs;
    const NodeId first_added = graph.node_count();
    if (census.admit(node) && typed &&
        attempt(problems, "node", "", [&] { analyze_node(graph, id, context, false); })) {
      continue;
    }
    if (!node.removed) graph.remove_node(id);
    for (NodeId added = first_added; added < graph.node_count(); ++added) {
      if (!graph.node(added).removed) graph.remove_node(added);
    }
    for (const ValueId output : outputs) {
      if (output != kAbsent) graph.value(output).info = {graph.value(output).declared.type};
    }
  }
  census.report();
}

// The reader is given inputs in place of the weights and of whatever is faulty, and every value
// as an output, so that each can be found again after inlining and folding.
class Surveyor {
 public:
  explicit Surveyor(Document document)
      : document_(std::move(document)), declared_(declared_ports(document_.graph)) {}

  Survey run(const CustomOperators& custom_operators) {
    read_weights();
    remove_faulty_parts(document_, result_.problems);
    attempt(result_.problems, "structure", "", [&] {
      Model model = read_graph();
      const Registry registry = custom_operators.apply_to(model);
      PassContext context = {registry};
      inline_functions(model, registry);
      describe_inputs(model, context);
      analyze_what_can_be(model.graph, context, result_.problems);
      Rewriter rewriter(model.graph, &context);
      uint64_t edits = 0;
      do {
        edits = model.graph.edits();
        fold_constants(rewriter);
      } while (edits != model.graph.edits());
      collect(model);
    });
    return std::move(result_);
  }

 private:
  void read_weights() {
    GraphDocument& graph = document_.graph;
    const Names weights = initializer_names(graph);
    if (document_.ir_version() < kFirstIrWithFreeInitializers) {
      std::erase_if(graph.inputs, [&](const Proto& input) {
        return weights.contains(onnx::declared_name(input));
      });
    }
    const Names inputs = declared_names(graph.inputs);
    onnx::Source source = document_.source();
    for (const Proto& tensor : std::exchange(graph.initializers, {})) {
      const std::string name(onnx::tensor_name(tensor));
      std::optional<Tensor> elements = read_weight(tensor, source, result_.problems);
      if (inputs.contains(name)) continue;
      graph.inputs.push_back(stand_in(name));
      if (elements) weights_.emplace(name, std::move(*elements));
    }
  }

  static Proto stand_in(const std::string& name) {
    return declaration_of({name, {{DType::kFloat32}}});
  }

  Model read_graph() {
    GraphDocument& graph = document_.graph;
    for (const std::string& name : outer_names(graph)) graph.inputs.push_back(stand_in(name));
    graph.hints.insert(graph.hints.end(), graph.outputs.begin(), graph.outputs.end());
    graph.outputs.clear();
    for (const std::string& name : defined_names(graph)) {
      graph.outputs.emplace_back().add(onnx::ValueInfoField::kName, name);
    }
    const std::string bytes = document_.to_proto().encoded();
    return onnx::read_model(std::as_bytes(std::span(bytes)), onnx::folder_of(document_.path),
                            document_.path);
  }

  void describe_inputs(Model& model, PassContext& context) {
    Graph& graph = model.graph;
    const Names true_inputs = declared_names(original_inputs_);
    for (size_t index = 0; index < model.inputs.size(); ++index) {
      const std::string& name = model.inputs[index].name;
      const ValueId id = graph.inputs()[index];
      if (const auto weight = weights_.find(name); weight != weights_.end()) {
        graph.set_constant(id, std::move(weight->second));
        continue;
      }
      const auto port = declared_.find(name);
      if (port == declared_.end()) continue;
      ValueInfo& info = graph.value(id).info = port->second.info;
      if (!info.type.is_tensor() || !true_inputs.contains(name)) info.shape.reset();
      name_unknown_dims(info, context);
      const std::vector<std::string>& names = port->second.dim_names;
      for (int axis = 0; info.shape && axis < std::ssize(names); ++axis) {
        Dim& dim = (*info.shape)[axis];
        if (dim.is_symbol()) symbol_names_[dim.symbol_id()] = names[axis];
      }
    }
  }

  void collect(const Model& model) {
    for (size_t index = 0; index < model.outputs.size(); ++index) {
      const GraphValue& value = model.graph.value(model.graph.outputs()[index]);
      Port port = {model.outputs[index].name, value.info, {}, value.constant};
      for (const Dim dim : value.info.shape.value_or(Dims())) {
        port.dim_names.push_back(dim.is_symbol() ? symbol_names_[dim.symbol_id()] : "");
      }
      result_.values[model.outputs[index].name] = std::move(port);
    }
  }

  Document document_;
  std::vector<Proto> original_inputs_ = document_.graph.inputs;
  std::map<std::string, Port, std::less<>> declared_;
  std::map<std::string, Tensor> weights_;
  std::map<int64_t, std::string> symbol_names_;
  Survey result_;
};

}  // namespace

Port Survey::complete(const std::string& name,
                      const std::map<std::string, Port, std::less<>>& declared) const {
  const auto proven = values.find(name);
  const auto hint = declared.find(name);
  Port port = proven != values.end() ? proven->second : Port{name};
  if (hint == declared.end()) return port;
  const std::optional<Dims>& hinted = hint->second.info.shape;
  std::optional<Dims>& shape = port.info.shape;
  if (!port.info.type.defined() || (!shape && port.info.type == hint->second.info.type))
    return hint->second;
  for (int axis = 0; shape && hinted && shape->rank() == hinted->rank() && axis < shape->rank();
       ++axis) {
    if ((*shape)[axis].known() || !port.dim_names[axis].empty()) continue;
    (*shape)[axis] = (*hinted)[axis];
    if (axis < std::ssize(hint->second.dim_names))
      port.dim_names[axis] = hint->second.dim_names[axis];
  }
  return port;
}

Survey survey(Document document, const CustomOperators& custom_operators) {
  return Surveyor(std::move(document)).run(custom_operators);
}

}  // namespace sard::toolbox

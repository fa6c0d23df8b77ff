#include "toolbox/cut.h"

#include "toolbox/declarations.h"
#include "toolbox/prune.h"
#include "toolbox/survey.h"

namespace sard::toolbox {
namespace {

// Declares the values at which a model is cut.
class CutEnds {
 public:
  CutEnds(const Document& document, const Cut& cut)
      : graph_(document.graph),
        cut_(cut),
        defined_(defined_names(graph_)),
        declared_(declared_ports(graph_)),
        facts_(survey(document)) {}

  std::vector<Proto> declare(const std::vector<std::string>& names) const {
    std::vector<Proto> declarations;
    Names seen;
    for (const std::string& name : names) {
      if (seen.insert(name).second) declarations.push_back(declare(name));
    }
    return declarations;
  }

 private:
  Proto declare(const std::string& name) const {
    SARD_REQUIRE(defined_.contains(name), ErrorCode::kInvalidArgument,
                 "'{}' is no value of the model's main graph; `sard view` shows their names", name);
    if (const auto given = cut_.types.find(name); given != cut_.types.end())
      return declaration_of(given->second);
    for (const auto* ports : {&graph_.inputs, &graph_.outputs}) {
      const auto port = std::ranges::find(*ports, name, onnx::declared_name);
      if (port != ports->end()) return *port;
    }
    const Port port = facts_.complete(name, declared_);
    // ONNX demands both of a model's inputs and outputs.
    SARD_REQUIRE(port.info.type.defined() && (port.info.shape || !port.info.type.is_tensor()),
                 ErrorCode::kInvalidArgument,
                 "the type and rank of '{0}' cannot be worked out; give them, as in --declare "
                 "'{0}=float[batch,3,?]'",
                 name);
    return declaration_of(port);
  }

  const GraphDocument& graph_;
  const Cut& cut_;
  Names defined_;
  std::map<std::string, Port, std::less<>> declared_;
  Survey facts_;
};

}  // namespace

void cut_model(Document& document, const Cut& cut) {
  const Names new_inputs(cut.inputs.begin(), cut.inputs.end());
  for (const auto& type : cut.types) {
    SARD_REQUIRE(new_inputs.contains(type.first) || std::ranges::count(cut.outputs, type.first) > 0,
                 ErrorCode::kInvalidArgument, "'{}' is declared, but the model is not cut there",
                 type.first);
  }
  if (cut.inputs.empty() && cut.outputs.empty()) return;
  GraphDocument& graph = document.graph;
  std::vector<Proto> inputs;
  {
    const CutEnds ends(document, cut);
    inputs = ends.declare(cut.inputs);
    if (!cut.outputs.empty()) graph.outputs = ends.declare(cut.outputs);
  }
  const auto is_new = [&](std::string_view name) { return new_inputs.contains(name); };
  // Its node may be needed for another output.
  FreshNames fresh(document);
  for (NodeDocument& node : graph.nodes) {
    for (std::string& output : node.outputs) {
      if (is_new(output)) output = fresh.take(output + "_unused");
    }
  }
  std::erase_if(graph.initializers,
                [&](const Proto& tensor) { return is_new(onnx::tensor_name(tensor)); });
  std::erase_if(graph.sparse_initializers,
                [&](const Proto& tensor) { return is_new(onnx::sparse_tensor_name(tensor)); });
  const Names outputs = declared_names(graph.outputs);
  std::erase_if(graph.hints, [&](const Proto& hint) {
    return is_new(onnx::declared_name(hint)) || outputs.contains(onnx::declared_name(hint));
  });
  std::vector<Proto> old_inputs = std::exchange(graph.inputs, std::move(inputs));
  remove_dead_parts(document);
  Names needed = outer_names(graph);
  needed.merge(initializer_names(graph));
  for (Proto& input : old_inputs) {
    if (needed.contains(onnx::declared_name(input))) graph.inputs.push_back(std::move(input));
  }
}

}  // namespace sard::toolbox

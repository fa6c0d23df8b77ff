#include "toolbox/names.h"

#include "ir/graph.h"

namespace sard::toolbox {

Names declared_names(const std::vector<Proto>& declarations) {
  Names names;
  for (const Proto& declaration : declarations) names.emplace(onnx::declared_name(declaration));
  return names;
}

Names initializer_names(const GraphDocument& graph) {
  Names names;
  for (const Proto& tensor : graph.initializers) names.emplace(onnx::tensor_name(tensor));
  for (const Proto& tensor : graph.sparse_initializers)
    names.insert(onnx::sparse_tensor_name(tensor));
  return names;
}

Names defined_names(const GraphDocument& graph) {
  Names names = initializer_names(graph);
  names.merge(declared_names(graph.inputs));
  for (const NodeDocument& node : graph.nodes)
    names.insert(node.outputs.begin(), node.outputs.end());
  names.erase("");
  return names;
}

Names names_read_by(const NodeDocument& node) {
  Names names(node.inputs.begin(), node.inputs.end());
  // This one operator names values in its attributes.
  const bool is_gradient =
      node.op_type() == "Gradient" && node.domain() == "ai.onnx.preview.training";
  for (const GraphHolder& attribute : node.attributes) {
    for (const GraphDocument& graph : attribute.graphs) names.merge(outer_names(graph));
    if (!is_gradient) continue;
    names.emplace(attribute.fields.text(onnx::AttributeField::kString));
    for (std::string& name : attribute.fields.texts(onnx::AttributeField::kStrings)) {
      names.insert(std::move(name));
    }
  }
  names.erase("");
  return names;
}

Names outer_names(const GraphDocument& graph) {
  Names names = declared_names(graph.outputs);
  for (const NodeDocument& node : graph.nodes) names.merge(names_read_by(node));
  for (const std::string& name : defined_names(graph)) names.erase(name);
  return names;
}

std::string describe_node(const NodeDocument& node) {
  return describe(Node{.op_type = std::string(node.op_type()), .name = std::string(node.name())});
}

FreshNames::FreshNames(Document& document) {
  onnx::for_each_graph(document, [&](GraphDocument& graph) {
    for (const std::string& name : defined_names(graph)) taken_.insert(name);
    for (const std::string& name : declared_names(graph.hints)) taken_.insert(name);
    for (const NodeDocument& node : graph.nodes) taken_.emplace(node.name());
  });
}

std::string FreshNames::take(const std::string& wanted) {
  std::string name = wanted;
  while (!taken_.insert(name).second) name = fmt::format("{}_{}", wanted, ++serial_);
  return name;
}

}  // namespace sard::toolbox

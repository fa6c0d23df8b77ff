#include "toolbox/constants.h"

#include "onnx/attribute_reader.h"
#include "onnx/tensor_writer.h"
#include "toolbox/declarations.h"
#include "toolbox/faults.h"

namespace sard::toolbox {
namespace {

using onnx::AttributeField;
using onnx::NodeField;
using onnx::SideField;

Proto encode_tensor(const Tensor& tensor) {
  std::string bytes;
  onnx::Writer out(bytes);
  onnx::write_tensor(out, tensor, "");
  return Proto::owning(std::move(bytes));
}

// Of value_int, value_floats and the like.
std::optional<Proto> tensor_of_literal(const Proto& attribute) {
  Attributes parsed;
  std::vector<Problem> ignored;
  attempt(ignored, "", "", [&] {
    onnx::Source no_files;
    std::vector<onnx::GraphAttribute> graphs;
    onnx::read_attribute(attribute.encoded(), no_files, parsed, graphs);
  });
  if (parsed.entries().empty()) return std::nullopt;
  const auto& [name, value] = *parsed.entries().begin();
  if (name != fmt::format("value_{}", attribute_kind(value))) return std::nullopt;
  return std::visit(
      []<class T>(const T& literal) -> std::optional<Proto> {
        if constexpr (kDTypeOf<T> != DType::kUndefined) {
          return encode_tensor(Tensor::scalar(literal));
        } else if constexpr (std::is_same_v<T, Ints> || std::is_same_v<T, Floats> ||
                             std::is_same_v<T, Strings>) {
          return encode_tensor(Tensor::vector<typename T::value_type>(literal));
        } else {
          return std::nullopt;
        }
      },
      value);
}

std::optional<Proto> tensor_of_constant(const NodeDocument& node) {
  const bool is_plain =
      node.op_type() == "Constant" && node.domain().empty() && node.inputs.empty() &&
      node.outputs.size() == 1 && !node.outputs[0].empty() && node.attributes.size() == 1 &&
      node.fields.has_only({NodeField::kName, NodeField::kOpType, NodeField::kDomain,
                            SideField::kNodeDocString, SideField::kNodeMetadata});
  if (!is_plain) return std::nullopt;
  const Proto& attribute = node.attributes[0].fields;
  if (!attribute.has_only({AttributeField::kName, AttributeField::kType, AttributeField::kTensor,
                           AttributeField::kFloat, AttributeField::kFloats, AttributeField::kInt,
                           AttributeField::kInts, AttributeField::kString,
                           AttributeField::kStrings})) {
    return std::nullopt;
  }
  if (!attribute.has(AttributeField::kTensor)) return tensor_of_literal(attribute);
  if (attribute.text(AttributeField::kName) != "value") return std::nullopt;
  return attribute.message(AttributeField::kTensor);
}

// The tensor takes over the name and the notes of the node's output.
void add_initializer(const Document& document, GraphDocument& graph, const NodeDocument& node,
                     const std::string& name, Proto tensor) {
  tensor.set(onnx::TensorField::kName, name);
  const std::string_view description = node.fields.text(SideField::kNodeDocString);
  if (!description.empty() && !tensor.has(SideField::kTensorDocString))
    tensor.add(SideField::kTensorDocString, description);
  tensor.add_all(SideField::kTensorMetadata, node.fields.messages(SideField::kNodeMetadata));
  if (document.ir_version() < kFirstIrWithFreeInitializers)
    graph.inputs.push_back(declaration_of(port_of_tensor(tensor)));
  graph.initializers.push_back(std::move(tensor));
}

}  // namespace

void convert_constant_nodes(Document& document) {
  onnx::for_each_graph(document.graph, [&](GraphDocument& graph) {
    if (document.ir_version() < kFirstIrWithFreeInitializers && &graph != &document.graph) return;
    std::erase_if(graph.nodes, [&](const NodeDocument& node) {
      std::optional<Proto> tensor = tensor_of_constant(node);
      if (tensor) add_initializer(document, graph, node, node.outputs[0], std::move(*tensor));
      return tensor.has_value();
    });
  });
}

void fold_constant_nodes(Document& document, const Survey& facts) {
  const auto constant = [&](const std::string& name) -> const Tensor* {
    const auto found = facts.values.find(name);
    if (found == facts.values.end() || !found->second.default_value) return nullptr;
    return &*found->second.default_value;
  };
  const auto is_folded = [&](const NodeDocument& node) {
    return node.op_type() != "Constant" && !node.outputs.empty() &&
           std::ranges::all_of(node.outputs, [&](const std::string& name) {
             return name.empty() || constant(name) != nullptr;
           });
  };
  GraphDocument& graph = document.graph;
  // The constants that only other folded nodes read are removed afterwards, like any dead weight.
  std::erase_if(graph.nodes, [&](const NodeDocument& node) {
    if (!is_folded(node)) return false;
    for (const std::string& name : node.outputs) {
      if (!name.empty())
        add_initializer(document, graph, node, name, encode_tensor(*constant(name)));
    }
    return true;
  });
}

}  // namespace sard::toolbox

#include "toolbox/computed_values.h"

#include "toolbox/declarations.h"
#include "toolbox/prune.h"

namespace sard::toolbox {
namespace {

double rounding_of(const Document& document) {
  constexpr double kOfFloat16 = 1e-3;
  constexpr double kOfEightBits = 1e-2;
  constexpr double kOfFourBits = 1e-1;
  double rounding = 0;
  for (const Proto& weight : document.graph.initializers) {
    const DType type = port_of_tensor(weight).info.type.element;
    if (kHalfTypes.contains(type))
      rounding = std::max(rounding, type == DType::kFloat16 ? kOfFloat16 : kOfEightBits);
  }
  for (const NodeDocument& node : document.graph.nodes) {
    const std::string_view op = node.op_type();
    if (op == "MatMulNBits" || op == "MatMulBnb4") return kOfFourBits;
    if (op.ends_with("uantizeLinear") || op.starts_with("DynamicQuantize")) rounding = kOfEightBits;
  }
  return rounding;
}

}  // namespace

ComputedValues computed_values(const std::filesystem::path& path) {
  Document document(path, Document::Weights::kUnread);
  remove_dead_parts(document);
  std::map<std::string_view, std::vector<const NodeDocument*>> readers;
  for (const NodeDocument& node : document.graph.nodes) {
    for (const std::string& name : node.inputs) readers[name].push_back(&node);
  }
  const auto read_only_by = [&](std::string_view op_type, const std::string& name) {
    const std::vector<const NodeDocument*>& nodes = readers[name];
    const bool is_only = nodes.size() == 1 && nodes[0]->op_type() == op_type &&
                         nodes[0]->inputs[0] == name && nodes[0]->outputs.size() == 1;
    return is_only ? nodes[0]->outputs.data() : nullptr;
  };
  ComputedValues result = {.rounding = rounding_of(document)};
  for (const NodeDocument& node : document.graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (name.empty()) continue;
      const std::string* bytes = read_only_by("QuantizeLinear", name);
      const std::string* seen =
          bytes != nullptr ? read_only_by("DequantizeLinear", *bytes) : nullptr;
      result.values.push_back({name, describe_node(node), seen != nullptr ? *seen : name});
    }
  }
  return result;
}

}  // namespace sard::toolbox

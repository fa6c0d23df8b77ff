#include "passes/passes.h"

#include <map>

#include "registry/signature.h"

namespace sard {
namespace {

// Exporters write each scalar and list of axes anew for every node that uses it.
constexpr int64_t kComparedConstantBytes = 64;

template <class T>
void append_bytes(std::string& key, std::span<const T> elements) {
  const size_t count = elements.size();
  key.append(reinterpret_cast<const char*>(&count), sizeof(count));
  if (count > 0) key.append(reinterpret_cast<const char*>(elements.data()), elements.size_bytes());
}

template <class T>
void append_number(std::string& key, T number) {
  append_bytes<T>(key, {&number, 1});
}

bool append_small_tensor(std::string& key, const Tensor* tensor) {
  if (tensor == nullptr || tensor->type() == DType::kString ||
      tensor->byte_size() > kComparedConstantBytes) {
    return false;
  }
  key += 'T';
  append_number(key, tensor->type());
  append_bytes<int64_t>(key, {tensor->shape().begin(), tensor->shape().end()});
  append_bytes<std::byte>(key, {tensor->bytes(), static_cast<size_t>(tensor->byte_size())});
  return true;
}

bool append_attribute(std::string& key, const Attribute& attribute) {
  append_number(key, attribute.index());
  if (const auto* integer = std::get_if<int64_t>(&attribute)) {
    append_number(key, *integer);
  } else if (const auto* number = std::get_if<float>(&attribute)) {
    append_number(key, *number);
  } else if (const auto* text = std::get_if<std::string>(&attribute)) {
    append_bytes<char>(key, *text);
  } else if (const auto* integers = std::get_if<Ints>(&attribute)) {
    append_bytes<int64_t>(key, *integers);
  } else if (const auto* numbers = std::get_if<Floats>(&attribute)) {
    append_bytes<float>(key, *numbers);
  } else {
    return append_small_tensor(key, std::get_if<Tensor>(&attribute));
  }
  return true;
}

// Equal for nodes that give the same results; nothing for a node that must stay.
std::optional<std::string> computation_key(const Graph& graph, const Node& node) {
  if ((!node.domain.empty() && node.domain != kFusedDomain) || !node.subgraphs.empty() ||
      (node.signature->definition.traits & kImpure) != 0) {
    return std::nullopt;
  }
  std::string key;
  append_number(key, &node.signature->definition);
  append_number(key, node.opset);
  append_number(key, node.outputs.size());
  for (const ValueId output : node.outputs) {
    if (output != kAbsent && graph.value(output).output_uses > 0) return std::nullopt;
    key += output == kAbsent ? '0' : '1';
  }
  append_number(key, node.inputs.size());
  for (const ValueId input : node.inputs) {
    if (!append_small_tensor(key, graph.constant(input))) append_number(key, input);
  }
  for (const auto& [name, attribute] : node.attributes.entries()) {
    append_bytes<char>(key, name);
    if (!append_attribute(key, attribute)) return std::nullopt;
  }
  return key;
}

}  // namespace

void merge_duplicates(Rewriter& rewriter) {
  Graph& graph = rewriter.graph();
  std::map<std::string, NodeId> seen;
  for (const NodeId id : graph.sorted_nodes()) {
    const Node& node = graph.node(id);
    std::optional<std::string> key = computation_key(graph, node);
    if (!key) continue;
    const auto [entry, is_new] = seen.emplace(std::move(*key), id);
    if (is_new || !node.attributes.has_parameters_of(graph.node(entry->second).attributes))
      continue;
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      if (node.outputs[index] != kAbsent)
        graph.replace_uses(node.outputs[index], graph.node(entry->second).outputs[index]);
    }
  }
}

}  // namespace sard

#include "onnx/model_writer.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "base/output_file.h"
#include "base/paths.h"
#include "onnx/attribute_writer.h"
#include "onnx/fields.h"
#include "onnx/type_writer.h"

namespace sard::onnx {
namespace {

// Before this version, every initializer had to be an input too.
constexpr int64_t kLowestIrVersion = 4;
constexpr int64_t kFirstIrWithOverloads = 10;
constexpr int kOpsetIfNone = 16;  // the first whose Identity takes every kind of value

// Weights beyond this many bytes go to the data file, except for small ones, which shape inference
// needs to read. The rest of a message's room is left to the nodes.
constexpr int64_t kMaxInlineBytes = kMaxMessageBytes / 4 * 3;
constexpr int64_t kSmallWeightBytes = 1024;
constexpr int64_t kDataAlignment = 4096;

// Hands out each name once. In a file, subgraphs share their names with the graphs around them.
class UniqueNames {
 public:
  void reserve(const std::string& name) { suffixes_.try_emplace(name); }

  std::string take(const std::string& wanted) {
    std::string name = wanted;
    while (!suffixes_.try_emplace(name).second) {
      name = fmt::format("{}_{}", wanted, ++suffixes_[wanted]);
    }
    return name;
  }

 private:
  std::unordered_map<std::string, int64_t> suffixes_;
};

// By domain and opset, the number of nodes.
using OpsetUses = std::map<std::string, std::map<int, int64_t>>;

void count_opsets(const Graph& graph, OpsetUses& uses) {
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    const Node& node = graph.node(id);
    if (!node.removed) ++uses[node.domain][node.opset];
    for (const Subgraph& subgraph : node.subgraphs) count_opsets(*subgraph.graph, uses);
  }
}

class ModelWriter {
 public:
  ModelWriter(const Model& model, std::filesystem::path path)
      : model_(model), path_(std::move(path)) {
    OpsetUses uses;
    count_opsets(model.graph, uses);
    for (const auto& [domain, counts] : uses) {
      opsets_[domain] =
          std::ranges::max_element(counts, {}, [](const auto& use) { return use.second; })->first;
      mixes_opsets_ |= counts.size() > 1;
    }
    opsets_.try_emplace("", kOpsetIfNone);
  }

  void write() {
    const Metadata& metadata = model_.metadata;
    std::string bytes;
    Writer out(bytes);
    out.add_int64(
        ModelField::kIrVersion,
        std::max(metadata.ir_version, mixes_opsets_ ? kFirstIrWithOverloads : kLowestIrVersion));
    write_text(out, ModelField::kProducerName, metadata.producer_name);
    write_text(out, ModelField::kProducerVersion, metadata.producer_version);
    write_text(out, ModelField::kDomain, metadata.domain);
    out.add_int64(ModelField::kModelVersion, metadata.model_version);
    write_text(out, ModelField::kDocString, metadata.description);
    write_message(out, ModelField::kGraph, [&](Writer& graph) { write_main_graph(graph); });
    write_opsets(out, ModelField::kOpsetImport);
    for (const std::string& function : functions_)
      write_text(out, ModelField::kFunctions, function);
    for (const auto& [key, value] : metadata.properties) {
      write_entry(out, ModelField::kMetadataProps, key, value);
    }
    require_not_data(path_);
    OutputFile file(path_);
    file.append(bytes);
    if (data_file_) data_file_->commit();
    file.commit();
  }

 private:
  using Names = std::vector<std::string>;  // by value id; empty until it is chosen

  void require_not_data(const std::filesystem::path& path) const {
    for (const auto& [location, file] : model_.metadata.data_files)
      require_other_file(path, path_of(file));
  }

  void write_main_graph(Writer& out) {
    const Graph& graph = model_.graph;
    Names names(graph.value_count());
    for (size_t index = 0; index < model_.inputs.size(); ++index) {
      const Port& port = model_.inputs[index];
      value_names_.reserve(names[graph.inputs()[index]] = port.name);
      write_declaration(out, GraphField::kInput, port.name, port.info, port.dim_names);
      if (port.default_value) write_initializer(out, *port.default_value, port.name);
    }
    for (size_t index = 0; index < model_.outputs.size(); ++index) {
      const Port& port = model_.outputs[index];
      value_names_.reserve(port.name);
      if (names[graph.outputs()[index]].empty()) names[graph.outputs()[index]] = port.name;
    }
    write_body(out, graph, names);
    std::set<std::string_view> copied;
    for (size_t index = 0; index < model_.outputs.size(); ++index) {
      const Port& port = model_.outputs[index];
      const std::string& name = names[graph.outputs()[index]];
      if (name != port.name && copied.insert(port.name).second) write_copy(out, name, port.name);
      write_declaration(out, GraphField::kOutput, port.name, port.info, port.dim_names);
    }
    write_text(out, GraphField::kDocString, model_.metadata.graph_description);
  }

  void write_subgraph(Writer& out, const Graph& graph, std::span<const std::string> captures) {
    Names names(graph.value_count());
    std::vector<bool> needs_copy(graph.value_count());
    const size_t own_count = graph.inputs().size() - captures.size();
    for (size_t index = 0; index < graph.inputs().size(); ++index) {
      const ValueId id = graph.inputs()[index];
      if (index < own_count) {
        write_declaration(out, GraphField::kInput, name_of(graph, names, id), graph.value(id).info);
      } else {
        names[id] = captures[index - own_count];
        needs_copy[id] = true;
      }
    }
    write_body(out, graph, names);
    // Other engines want each output to be a value of the subgraph's own, and listed once.
    for (const ValueId id : graph.outputs()) {
      const std::string name = needs_copy[id] ? value_names_.take(names[id]) : names[id];
      if (needs_copy[id]) write_copy(out, names[id], name);
      needs_copy[id] = true;
      write_declaration(out, GraphField::kOutput, name, graph.value(id).info);
    }
  }

  const std::string& name_of(const Graph& graph, Names& names, ValueId id) {
    static const std::string absent;
    if (id == kAbsent) return absent;
    const std::string& wanted = graph.value(id).name;
    if (names[id].empty()) names[id] = value_names_.take(wanted.empty() ? "value" : wanted);
    return names[id];
  }

  void write_body(Writer& out, const Graph& graph, Names& names) {
    write_text(out, GraphField::kName, graph.name.empty() ? "graph" : graph.name);
    for (ValueId id = 0; id < graph.value_count(); ++id) {
      const GraphValue& value = graph.value(id);
      if (!value.constant || (value.uses.empty() && value.output_uses == 0)) continue;
      write_initializer(out, *value.constant, name_of(graph, names, id));
    }
    for (const NodeId id : graph.sorted_nodes()) {
      write_message(out, GraphField::kNode,
                    [&](Writer& node) { write_node(node, graph, names, graph.node(id)); });
    }
  }

  void write_opsets(Writer& out, uint32_t field) const {
    for (const auto& import : opsets_) {
      write_message(out, field, [&](Writer& opset) {
        write_text(opset, OpsetField::kDomain, import.first);
        opset.add_int64(OpsetField::kVersion, import.second);
      });
    }
  }

  // An operator may mean something else in another opset. So a node that does not have the file's
  // goes into a function of its own name, which imports the opset that it has.
  void write_as_call(Writer& out, const Graph& graph, Names& names, const Node& node) {
    const std::string domain = fmt::format("opset{}", node.opset);
    const std::string overload = std::to_string(call_count_++);
    std::string bytes;
    Writer function(bytes);
    const auto write_both = [&](uint32_t node_field, uint32_t function_field,
                                std::string_view text) {
      write_text(out, node_field, text);
      write_text(function, function_field, text);
    };
    write_both(NodeField::kOpType, FunctionField::kName, node.op_type);
    write_both(NodeField::kDomain, FunctionField::kDomain, domain);
    write_both(NodeField::kOverload, FunctionField::kOverload, overload);
    std::set<ValueId> listed = {kAbsent};
    for (const ValueId id : node.inputs) {
      if (!listed.insert(id).second) continue;
      write_both(NodeField::kInput, FunctionField::kInput, name_of(graph, names, id));
    }
    for (const ValueId id : node.outputs) {
      if (id == kAbsent) continue;
      write_both(NodeField::kOutput, FunctionField::kOutput, name_of(graph, names, id));
    }
    std::map<std::string, int> outer = opsets_;
    opsets_[node.domain] = node.opset;
    write_message(function, FunctionField::kNode,
                  [&](Writer& inner) { write_node(inner, graph, names, node); });
    write_opsets(function, FunctionField::kOpsetImport);
    functions_.push_back(std::move(bytes));
    outer.merge(opsets_);
    outer[domain] = 1;
    opsets_ = std::move(outer);
  }

  void write_node(Writer& out, const Graph& graph, Names& names, const Node& node) {
    if (opsets_[node.domain] != node.opset) return write_as_call(out, graph, names, node);
    Names inputs;
    for (const ValueId id : node.inputs) inputs.push_back(name_of(graph, names, id));
    // The checker counts Loop's optional inputs, and wants a place for each.
    const size_t places = std::max<size_t>(node.own_input_count(), node.is("Loop") ? 2 : 0);
    for (size_t index = 0; index < places; ++index) {
      write_text(out, NodeField::kInput, name_of(graph, names, node.input(index)));
    }
    for (const ValueId id : node.outputs) {
      write_text(out, NodeField::kOutput, name_of(graph, names, id));
    }
    if (!node.name.empty()) write_text(out, NodeField::kName, node_names_.take(node.name));
    write_text(out, NodeField::kOpType, node.op_type);
    if (!node.domain.empty()) write_text(out, NodeField::kDomain, node.domain);
    for (const auto& [name, value] : node.attributes.entries()) write_attribute(out, name, value);
    for (size_t index = 0; index < node.subgraphs.size(); ++index) {
      const Subgraph& subgraph = node.subgraphs[index];
      const auto captures =
          std::span(inputs).subspan(node.first_capture(index), subgraph.capture_count);
      write_graph_attribute(out, subgraph.attribute, [&](Writer& nested) {
        write_subgraph(nested, *subgraph.graph, captures);
      });
    }
  }

  static void write_copy(Writer& out, std::string_view from, std::string_view to) {
    write_message(out, GraphField::kNode, [&](Writer& node) {
      write_text(node, NodeField::kInput, from);
      write_text(node, NodeField::kOutput, to);
      write_text(node, NodeField::kOpType, "Identity");
    });
  }

  void write_initializer(Writer& out, const Tensor& tensor, std::string_view name) {
    const bool is_inline = tensor.type() == DType::kString ||
                           tensor.byte_size() <= kSmallWeightBytes ||
                           inline_bytes_ + tensor.byte_size() <= kMaxInlineBytes;
    if (is_inline) inline_bytes_ += tensor.byte_size();
    write_message(out, GraphField::kInitializer, [&](Writer& fields) {
      is_inline ? write_tensor(fields, tensor, name) : write_external(fields, tensor, name);
    });
  }

  void write_external(Writer& out, const Tensor& tensor, std::string_view name) {
    const std::filesystem::path data_path = std::filesystem::path(path_) += ".data";
    if (!data_file_) {
      require_not_data(data_path);
      data_file_.emplace(data_path);
    }
    const int64_t offset = round_up(data_file_->size(), kDataAlignment);
    data_file_->append(std::string(offset - data_file_->size(), '\0'));
    std::string storage;
    data_file_->append(raw_data(tensor, storage));
    write_tensor_header(out, tensor, name);
    write_entry(out, TensorField::kExternalData, "location", utf8_of(data_path.filename()));
    write_entry(out, TensorField::kExternalData, "offset", std::to_string(offset));
    write_entry(out, TensorField::kExternalData, "length",
                std::to_string(data_file_->size() - offset));
    out.add_int64(TensorField::kDataLocation, kExternalLocation);
  }

  const Model& model_;
  std::filesystem::path path_;
  UniqueNames value_names_;
  UniqueNames node_names_;
  std::map<std::string, int> opsets_;  // of the model, or of the function that is being written
  bool mixes_opsets_ = false;
  std::vector<std::string> functions_;
  int64_t call_count_ = 0;
  int64_t inline_bytes_ = 0;
  std::optional<OutputFile> data_file_;
};

}  // namespace

void write_model(const Model& model, const std::filesystem::path& path) {
  ModelWriter(model, path).write();
}

}  // namespace sard::onnx

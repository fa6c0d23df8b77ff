#include "capi/model_info.h"

#include <map>
#include <memory>

#include "capi/status.h"
#include "onnx/model_reader.h"

using namespace sard;
using namespace sard::capi;

namespace {

void count_nodes(const Graph& graph, std::map<std::string, int64_t>& counts) {
  for (NodeId id = 0; id < graph.node_count(); ++id) {
    const Node& node = graph.node(id);
    if (node.removed) continue;
    ++counts[node.domain.empty() ? node.op_type : node.domain + "." + node.op_type];
    for (const Subgraph& subgraph : node.subgraphs) count_nodes(*subgraph.graph, counts);
  }
}

Type type_of(const SardPort* port) { return port != nullptr ? port->info.type : Type(); }

bool has_axis(const SardPort* port, size_t axis) {
  return std::cmp_less(axis, sard_port_rank(port));
}

}  // namespace

SardPort::SardPort(const Port& port)
    : name(port.name),
      info(port.info),
      type_text(to_string(port.info.type)),
      dim_names(port.dim_names),
      has_default(port.default_value.has_value()) {
  dim_names.resize(info.shape ? info.shape->rank() : 0);
}

SardModelInfo::SardModelInfo(const std::vector<Port>& input_ports,
                             const std::vector<Port>& output_ports, const Metadata& metadata)
    : inputs(input_ports.begin(), input_ports.end()),
      outputs(output_ports.begin(), output_ports.end()) {
  Entries& header = tables[SARD_TABLE_HEADER];
  header.add("ir_version", std::to_string(metadata.ir_version));
  header.add("model_version", std::to_string(metadata.model_version));
  header.add("producer_name", metadata.producer_name);
  header.add("producer_version", metadata.producer_version);
  header.add("domain", metadata.domain);
  header.add("description", metadata.description);
  header.add("graph_name", metadata.graph_name);
  header.add("graph_description", metadata.graph_description);
  for (const auto& [key, value] : metadata.properties) {
    tables[SARD_TABLE_PROPERTIES].add(key, value);
  }
  for (const auto& [domain, version] : metadata.opsets) {
    tables[SARD_TABLE_OPSETS].add(domain, std::to_string(version));
  }
  for (const auto& [location, path] : metadata.data_files) {
    tables[SARD_TABLE_DATA_FILES].add(location, path);
  }
}

SardStatus sard_model_info_read(const char* path, SardModelInfo** info) {
  return create(info, [&] {
    const Model model = onnx::read_model(required_path(path, "path"));
    auto result = std::make_unique<SardModelInfo>(model.inputs, model.outputs, model.metadata);
    std::map<std::string, int64_t> counts;
    count_nodes(model.graph, counts);
    for (const Function& function : model.functions) count_nodes(function.body, counts);
    for (const auto& [name, count] : counts) {
      result->tables[SARD_TABLE_NODES].add(name, std::to_string(count));
    }
    return result.release();
  });
}

void sard_model_info_release(SardModelInfo* info) { delete info; }

size_t sard_model_input_count(const SardModelInfo* info) {
  return info != nullptr ? info->inputs.size() : 0;
}

size_t sard_model_output_count(const SardModelInfo* info) {
  return info != nullptr ? info->outputs.size() : 0;
}

const SardPort* sard_model_input(const SardModelInfo* info, size_t index) {
  return index < sard_model_input_count(info) ? &info->inputs[index] : nullptr;
}

const SardPort* sard_model_output(const SardModelInfo* info, size_t index) {
  return index < sard_model_output_count(info) ? &info->outputs[index] : nullptr;
}

const char* sard_port_name(const SardPort* port) {
  return port != nullptr ? port->name.c_str() : nullptr;
}

const char* sard_port_type_text(const SardPort* port) {
  return port != nullptr ? port->type_text.c_str() : nullptr;
}

SardKind sard_port_kind(const SardPort* port) {
  if (port == nullptr) return SARD_NONE;
  if (port->info.type.sequence) return SARD_SEQUENCE;
  return port->info.type.is_map() ? SARD_MAP : SARD_TENSOR;
}

SardType sard_port_element_type(const SardPort* port) {
  return static_cast<SardType>(type_of(port).element);
}

SardType sard_port_key_type(const SardPort* port) {
  return static_cast<SardType>(type_of(port).key);
}

int sard_port_is_optional(const SardPort* port) { return type_of(port).optional ? 1 : 0; }

int sard_port_has_default(const SardPort* port) {
  return port != nullptr && port->has_default ? 1 : 0;
}

int sard_port_rank(const SardPort* port) {
  return port != nullptr && port->info.shape ? port->info.shape->rank() : -1;
}

int64_t sard_port_dim(const SardPort* port, size_t axis) {
  if (!has_axis(port, axis)) return -1;
  const Dim dim = (*port->info.shape)[static_cast<int64_t>(axis)];
  return dim.known() ? dim.value() : -1;
}

const char* sard_port_dim_name(const SardPort* port, size_t axis) {
  return has_axis(port, axis) ? port->dim_names[axis].c_str() : nullptr;
}

const SardEntry* sard_model_table(const SardModelInfo* info, SardTable table, size_t* count) {
  const bool exists = info != nullptr && table >= 0 && table <= SARD_TABLE_DATA_FILES;
  return Entries::expose(exists ? &info->tables[table] : nullptr, count);
}

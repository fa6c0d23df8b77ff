#include "cache/prepared_model.h"

#include "base/os/os.h"
#include "ops/builtin.h"
#include "passes/framework/analysis.h"

namespace sard::cache {
namespace {

void transfer_fields(Archive& archive, Node& node) {
  archive(node.op_type, node.domain, node.opset, node.name, node.attributes, node.precision);
}

// Only what is in use is written, and a value where it is first named.
void write_graph(Archive& archive, Graph& graph) {
  std::vector<ValueId> numbers(graph.value_count(), kAbsent);
  ValueId count = 0;
  const auto write_values = [&](const std::vector<ValueId>& ids) {
    archive.count(ids.size());
    for (const ValueId id : ids) {
      const bool is_new = id != kAbsent && numbers[id] == kAbsent;
      if (is_new) numbers[id] = count++;
      ValueId number = id != kAbsent ? numbers[id] : kAbsent;
      archive(number);
      if (is_new) archive(graph.value(id).info, graph.value(id).constant);
    }
  };
  write_values(graph.inputs());
  const std::vector<NodeId> order = graph.sorted_nodes();
  archive.count(order.size());
  for (const NodeId id : order) {
    Node& node = graph.node(id);
    transfer_fields(archive, node);
    write_values(node.inputs);
    write_values(node.outputs);
    archive.count(node.subgraphs.size());
    for (Subgraph& subgraph : node.subgraphs) {
      archive(subgraph.attribute, subgraph.capture_count);
      write_graph(archive, *subgraph.graph);
    }
  }
  write_values(graph.outputs());
}

void read_graph(Archive& archive, Graph& graph) {
  const auto read_values = [&] {
    std::vector<ValueId> ids(archive.count(0));
    for (ValueId& id : ids) {
      archive(id);
      if (id != graph.value_count()) continue;
      GraphValue& value = graph.value(graph.add_value());
      archive(value.info, value.constant);
    }
    return ids;
  };
  graph.inputs() = read_values();
  for (int64_t left = archive.count(0); left > 0; --left) {
    Node node;
    transfer_fields(archive, node);
    node.inputs = read_values();
    node.outputs = read_values();
    node.subgraphs.resize(archive.count(0));
    for (Subgraph& subgraph : node.subgraphs) {
      archive(subgraph.attribute, subgraph.capture_count);
      read_graph(archive, *(subgraph.graph = std::make_unique<Graph>()));
    }
    graph.add_node(std::move(node));
  }
  graph.set_outputs(read_values());
}

// The large constants that are only gathered from.
std::vector<const Tensor*> tables_of(const Graph& graph) {
  std::vector<const Tensor*> tables;
  const auto gathers = [&](Use use) {
    return use.input == 0 && graph.node(use.node).op_type.find("Gather") != std::string::npos;
  };
  for (ValueId id = 0; id < graph.value_count(); ++id) {
    const Tensor* table = graph.constant(id);
    if (table != nullptr && table->bytes() != nullptr && table->type() != DType::kString &&
        table->byte_size() >= os::kHugePageBytes &&
        std::ranges::all_of(graph.value(id).uses, gathers)) {
      tables.push_back(table);
    }
  }
  return tables;
}

}  // namespace

Contents archive_prepared(Model& model, WeightStore& weights) {
  Contents contents;
  contents.archive(model.inputs, model.outputs, model.metadata, weights);
  write_graph(contents.archive, model.graph);
  for (const Tensor* table : tables_of(model.graph)) contents.tables.insert(table->bytes());
  return contents;
}

Model restore_prepared(Archive archive) {
  Model model;
  WeightStore weights;
  archive(model.inputs, model.outputs, model.metadata, weights);
  read_graph(archive, model.graph);
  for (const Tensor* table : tables_of(model.graph))
    os::expect_sparse_reads(table->bytes(), table->byte_size());
  create_operators(model.graph, builtin_registry());
  weights.prepack(model.graph, Threads());
  return model;
}

}  // namespace sard::cache

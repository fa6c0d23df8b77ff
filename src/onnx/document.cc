#include "onnx/document.h"

#include "ir/limits.h"
#include "onnx/graph_reader.h"
#include "onnx/model_reader.h"

namespace sard::onnx {
namespace {

using Places = std::array<uint32_t, 2>;
constexpr Places kAttributeGraphs = {AttributeField::kGraph, AttributeField::kGraphs};
constexpr Places kTrainingGraphs = {SideField::kTrainingInitialization,
                                    SideField::kTrainingAlgorithm};

GraphDocument open_graph(Proto fields, int depth);

std::vector<GraphHolder> open_holders(std::vector<Proto> messages, Places places, int depth) {
  std::vector<GraphHolder> holders;
  for (Proto& fields : messages) {
    GraphHolder& holder = holders.emplace_back(GraphHolder{std::move(fields)});
    for (const uint32_t place : places) {
      for (Proto& graph : holder.fields.take_messages(place)) {
        holder.graphs.emplace_back(open_graph(std::move(graph), depth + 1)).place = place;
      }
    }
  }
  return holders;
}

std::vector<NodeDocument> open_nodes(std::vector<Proto> messages, int depth) {
  std::vector<NodeDocument> nodes;
  for (Proto& fields : messages) {
    NodeDocument& node = nodes.emplace_back(NodeDocument{std::move(fields)});
    node.inputs = node.fields.take_texts(NodeField::kInput);
    node.outputs = node.fields.take_texts(NodeField::kOutput);
    node.attributes =
        open_holders(node.fields.take_messages(NodeField::kAttribute), kAttributeGraphs, depth);
  }
  return nodes;
}

GraphDocument open_graph(Proto fields, int depth) {
  SARD_REQUIRE(depth <= kMaxSubgraphDepth, ErrorCode::kUnsupported,
               "subgraphs are nested deeper than the limit of {}", kMaxSubgraphDepth);
  GraphDocument graph = {std::move(fields)};
  graph.nodes = open_nodes(graph.fields.take_messages(GraphField::kNode), depth);
  graph.inputs = graph.fields.take_messages(GraphField::kInput);
  graph.outputs = graph.fields.take_messages(GraphField::kOutput);
  graph.hints = graph.fields.take_messages(GraphField::kValueInfo);
  graph.initializers = graph.fields.take_messages(GraphField::kInitializer);
  graph.sparse_initializers = graph.fields.take_messages(GraphField::kSparseInitializer);
  return graph;
}

std::vector<Proto> bare_declarations(const std::vector<std::string>& names) {
  std::vector<Proto> declarations;
  for (const std::string& name : names)
    declarations.emplace_back().add(ValueInfoField::kName, name);
  return declarations;
}

FunctionDocument open_function(Proto message) {
  FunctionDocument function = {std::move(message)};
  Proto& fields = function.fields;
  function.body.nodes = open_nodes(fields.take_messages(FunctionField::kNode), 0);
  function.body.inputs = bare_declarations(fields.take_texts(FunctionField::kInput));
  function.body.outputs = bare_declarations(fields.take_texts(FunctionField::kOutput));
  function.body.hints = fields.take_messages(FunctionField::kValueInfo);
  function.defaults =
      open_holders(fields.take_messages(FunctionField::kAttributeDefault), kAttributeGraphs, 0);
  function.opsets = fields.take_messages(FunctionField::kOpsetImport);
  return function;
}

Proto close_graph(const GraphDocument& graph);

void add_holders(Proto& out, uint32_t field, const std::vector<GraphHolder>& holders) {
  for (const GraphHolder& holder : holders) {
    Proto fields = holder.fields;
    for (const GraphDocument& graph : holder.graphs) fields.add(graph.place, close_graph(graph));
    out.add(field, std::move(fields));
  }
}

void add_nodes(Proto& out, uint32_t field, const std::vector<NodeDocument>& nodes) {
  for (const NodeDocument& node : nodes) {
    Proto fields = node.fields;
    fields.add_all(NodeField::kInput, node.inputs);
    fields.add_all(NodeField::kOutput, node.outputs);
    add_holders(fields, NodeField::kAttribute, node.attributes);
    out.add(field, std::move(fields));
  }
}

Proto close_graph(const GraphDocument& graph) {
  Proto fields = graph.fields;
  add_nodes(fields, GraphField::kNode, graph.nodes);
  fields.add_all(GraphField::kInput, graph.inputs);
  fields.add_all(GraphField::kOutput, graph.outputs);
  fields.add_all(GraphField::kValueInfo, graph.hints);
  fields.add_all(GraphField::kInitializer, graph.initializers);
  fields.add_all(GraphField::kSparseInitializer, graph.sparse_initializers);
  return fields;
}

Proto close_function(const FunctionDocument& function) {
  Proto fields = function.fields;
  const GraphDocument& body = function.body;
  add_nodes(fields, FunctionField::kNode, body.nodes);
  for (const Proto& input : body.inputs) fields.add(FunctionField::kInput, declared_name(input));
  for (const Proto& output : body.outputs)
    fields.add(FunctionField::kOutput, declared_name(output));
  fields.add_all(FunctionField::kValueInfo, body.hints);
  add_holders(fields, FunctionField::kAttributeDefault, function.defaults);
  fields.add_all(FunctionField::kOpsetImport, function.opsets);
  return fields;
}

void visit_held_graphs(std::vector<GraphHolder>& holders, FunctionRef<void(GraphDocument&)> visit) {
  for (GraphHolder& holder : holders) {
    for (GraphDocument& graph : holder.graphs) for_each_graph(graph, visit);
  }
}

}  // namespace

std::string_view NodeDocument::domain() const {
  return normalize_domain(fields.text(NodeField::kDomain));
}

std::string_view FunctionDocument::domain() const {
  return normalize_domain(fields.text(FunctionField::kDomain));
}

Document::Document(const std::filesystem::path& file_path, Weights weights) : path(file_path) {
  try {
    file = std::make_shared<MessageFile>(
        path, weights == Weights::kRead ? MessageKind::kOpaque : MessageKind::kModel);
    fields = Proto(file->bytes());
    std::vector<Proto> graphs = fields.take_messages(ModelField::kGraph);
    SARD_REQUIRE(graphs.size() == 1, ErrorCode::kInvalidModel, "the model has {} main graphs",
                 graphs.size());
    graph = open_graph(std::move(graphs[0]), 0);
  } catch (const Error&) {
    read_model(path);  // It can tell what the file is instead.
    throw;
  }
  opsets = fields.take_messages(ModelField::kOpsetImport);
  for (Proto& function : fields.take_messages(ModelField::kFunctions)) {
    functions.push_back(open_function(std::move(function)));
  }
  training = open_holders(fields.take_messages(SideField::kModelTraining), kTrainingGraphs, 0);
}

Source Document::source() const { return {nullptr, {folder_of(path), path}}; }

Proto Document::to_proto() const {
  Proto model = fields;
  model.add(ModelField::kGraph, close_graph(graph));
  model.add_all(ModelField::kOpsetImport, opsets);
  for (const FunctionDocument& function : functions) {
    model.add(ModelField::kFunctions, close_function(function));
  }
  add_holders(model, SideField::kModelTraining, training);
  return model;
}

std::filesystem::path folder_of(const std::filesystem::path& model) {
  return model.has_parent_path() ? model.parent_path() : ".";
}

std::string sparse_tensor_name(const Proto& tensor) {
  return std::string(tensor_name(tensor.message(SparseTensorField::kValues)));
}

std::string_view opset_domain(const Proto& opset) {
  return normalize_domain(opset.text(OpsetField::kDomain));
}

void for_each_graph(GraphDocument& graph, FunctionRef<void(GraphDocument&)> visit) {
  for (NodeDocument& node : graph.nodes) visit_held_graphs(node.attributes, visit);
  visit(graph);
}

void for_each_graph(Document& document, FunctionRef<void(GraphDocument&)> visit) {
  for_each_graph(document.graph, visit);
  for (FunctionDocument& function : document.functions) {
    for_each_graph(function.body, visit);
    visit_held_graphs(function.defaults, visit);
  }
  visit_held_graphs(document.training, visit);
}

void for_each_tensor(Document& document, FunctionRef<void(Proto&)> visit) {
  const auto visit_sparse = [&](Proto& sparse) {
    sparse.edit_messages(SparseTensorField::kValues, visit);
    sparse.edit_messages(SparseTensorField::kIndices, visit);
  };
  const auto visit_attributes = [&](std::vector<GraphHolder>& attributes) {
    for (GraphHolder& attribute : attributes) {
      attribute.fields.edit_messages(AttributeField::kTensor, visit);
      attribute.fields.edit_messages(AttributeField::kTensors, visit);
      attribute.fields.edit_messages(AttributeField::kSparseTensor, visit_sparse);
      attribute.fields.edit_messages(AttributeField::kSparseTensors, visit_sparse);
    }
  };
  for_each_graph(document, [&](GraphDocument& graph) {
    for (Proto& tensor : graph.initializers) visit(tensor);
    for (Proto& sparse : graph.sparse_initializers) visit_sparse(sparse);
    for (NodeDocument& node : graph.nodes) visit_attributes(node.attributes);
  });
  for (FunctionDocument& function : document.functions) visit_attributes(function.defaults);
}

}  // namespace sard::onnx

// A model as its file has it, for the tools that edit or describe one. Unlike the graph that runs,
// it loses nothing and judges nothing: operators, types and fields may all be unknown.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "onnx/fields.h"
#include "onnx/proto.h"
#include "onnx/tensor_reader.h"

namespace sard::onnx {

// The numbers of the fields that running a model has no use for.
struct SideField {
  enum : uint32_t {
    kModelTraining = 20,
    kTrainingInitialization = 1,
    kTrainingAlgorithm = 2,
    kTrainingInitialBinding = 3,
    kTrainingUpdateBinding = 4,
    kGraphAnnotation = 14,
    kAnnotationName = 1,
    kAnnotationParameter = 2,
    kNodeDocString = 6,
    kNodeMetadata = 9,
    kTensorDocString = 12,
    kTensorMetadata = 16,
    kAttributeDocString = 13,
  };
};

// In each of these, `fields` holds what has no member of its own.

struct GraphDocument;

// An attribute, or a model's training information: the messages that may hold graphs.
struct GraphHolder {
  Proto fields;
  std::vector<GraphDocument> graphs;
};

struct NodeDocument {
  Proto fields;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<GraphHolder> attributes;

  std::string_view name() const { return fields.text(NodeField::kName); }
  std::string_view op_type() const { return fields.text(NodeField::kOpType); }
  std::string_view domain() const;  // empty for ai.onnx
};

struct GraphDocument {
  Proto fields;
  std::vector<NodeDocument> nodes;
  std::vector<Proto> inputs;  // ValueInfoProto, like the next two
  std::vector<Proto> outputs;
  std::vector<Proto> hints;
  std::vector<Proto> initializers;
  std::vector<Proto> sparse_initializers;
  uint32_t place = 0;  // the field of its holder that it stands in
};

struct FunctionDocument {
  Proto fields;
  GraphDocument body;  // Its inputs and outputs have names alone.
  std::vector<GraphHolder> defaults;
  std::vector<Proto> opsets;

  std::string_view name() const { return fields.text(FunctionField::kName); }
  std::string_view domain() const;
};

struct Document {
  enum class Weights { kRead, kUnread };

  // Throws the loader's error if the file is no model. With kUnread, which suits a look at the
  // graph alone, the elements of large tensors mean nothing.
  explicit Document(const std::filesystem::path& file_path, Weights weights = Weights::kRead);

  int64_t ir_version() const { return fields.integer(ModelField::kIrVersion); }
  // For read_tensor.
  Source source() const;
  Proto to_proto() const;

  std::filesystem::path path;
  std::shared_ptr<const MessageFile> file;  // The messages point into its bytes.
  Proto fields;
  GraphDocument graph;
  std::vector<Proto> opsets;
  std::vector<FunctionDocument> functions;
  std::vector<GraphHolder> training;
};

// The folder in which a model's external data lies.
std::filesystem::path folder_of(const std::filesystem::path& model);

inline std::string_view declared_name(const Proto& declaration) {
  return declaration.text(ValueInfoField::kName);
}
inline std::string_view tensor_name(const Proto& tensor) { return tensor.text(TensorField::kName); }
std::string sparse_tensor_name(const Proto& tensor);
std::string_view opset_domain(const Proto& opset);  // empty for ai.onnx

// The graph and those within it, the inner ones first.
void for_each_graph(GraphDocument& graph, FunctionRef<void(GraphDocument&)> visit);
// Those of functions and of training too.
void for_each_graph(Document& document, FunctionRef<void(GraphDocument&)> visit);
// Every TensorProto, in initializers and in attributes.
void for_each_tensor(Document& document, FunctionRef<void(Proto&)> visit);

}  // namespace sard::onnx

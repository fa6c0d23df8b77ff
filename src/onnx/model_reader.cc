#include "onnx/model_reader.h"

#include <algorithm>
#include <array>
#include <climits>
#include <set>

#include "base/paths.h"
#include "onnx/attribute_reader.h"
#include "onnx/document.h"
#include "onnx/fields.h"
#include "onnx/file_kinds.h"
#include "onnx/graph_reader.h"
#include "onnx/wire.h"

namespace sard::onnx {
namespace {

constexpr int64_t kFirstIrWithOpsets = 3;

// Of a domain that is imported twice, the higher version counts.
void read_opset(std::string_view bytes, Opsets& opsets) {
  std::string_view domain;
  int64_t version = 0;
  for (Message message(bytes); message.next();) {
    switch (message.field()) {
      case OpsetField::kDomain: domain = normalize_domain(message.bytes()); break;
      case OpsetField::kVersion: version = message.integer(); break;
      default: message.skip();
    }
  }
  int& entry = opsets[std::string(domain)];
  entry = static_cast<int>(std::clamp<int64_t>(version, entry, INT_MAX));
}

Function read_function(std::string_view bytes, Source& source, const Opsets& model_opsets) {
  Function function;
  GraphParts parts;
  Opsets opsets;
  std::vector<GraphAttribute> default_graphs;
  for (Message message(bytes); message.next();) {
    switch (message.field()) {
      case FunctionField::kName: function.name = parts.name = message.bytes(); break;
      case FunctionField::kDomain: function.domain = normalize_domain(message.bytes()); break;
      case FunctionField::kOverload: function.overload = message.bytes(); break;
      case FunctionField::kInput: parts.inputs.push_back({message.bytes()}); break;
      case FunctionField::kOutput: parts.outputs.push_back({message.bytes()}); break;
      case FunctionField::kNode: parts.nodes.push_back(message.bytes()); break;
      case FunctionField::kValueInfo: parts.hints.push_back(message.bytes()); break;
      case FunctionField::kOpsetImport: read_opset(message.bytes(), opsets); break;
      case FunctionField::kAttributeDefault:
        read_attribute(message.bytes(), source, function.defaults, default_graphs);
        break;
      default: message.skip();
    }
  }
  try {
    for (const GraphAttribute& attribute : default_graphs) {
      function.default_graphs[std::string(attribute.name)] =
          read_function_body(split_graph(attribute.graph), source, opsets, model_opsets);
    }
    function.body = read_function_body(parts, source, opsets, model_opsets);
  } catch (Error& error) {
    error.add_context(fmt::format("function '{}'", function.name));
    throw;
  }
  return function;
}

void read_functions(std::span<const std::string_view> messages, Source& source, Model& model) {
  std::set<std::array<std::string_view, 3>> seen;
  model.functions = std::vector<Function>(messages.size());
  for (size_t index = 0; index < messages.size(); ++index) {
    Function& function = model.functions[index];
    function = read_function(messages[index], source, model.metadata.opsets);
    SARD_REQUIRE(seen.insert({function.domain, function.name, function.overload}).second,
                 "function '{}' of domain '{}' is defined twice", function.name, function.domain);
  }
}

// A ModelProto's graph and functions, still to be read.
struct ModelParts {
  std::optional<std::string_view> graph;
  std::vector<std::string_view> functions;
};

ModelParts split_model(std::string_view bytes, Metadata& metadata) {
  ModelParts parts;
  for (Message message(bytes); message.next();) {
    switch (message.field()) {
      case ModelField::kIrVersion: metadata.ir_version = message.integer(); break;
      case ModelField::kProducerName: metadata.producer_name = message.bytes(); break;
      case ModelField::kProducerVersion: metadata.producer_version = message.bytes(); break;
      case ModelField::kDomain: metadata.domain = message.bytes(); break;
      case ModelField::kModelVersion: metadata.model_version = message.integer(); break;
      case ModelField::kDocString: metadata.description = message.bytes(); break;
      case ModelField::kGraph: parts.graph = message.bytes(); break;
      case ModelField::kOpsetImport: read_opset(message.bytes(), metadata.opsets); break;
      case ModelField::kFunctions: parts.functions.push_back(message.bytes()); break;
      case ModelField::kMetadataProps: {
        const auto [key, value] = read_entry(message.bytes());
        metadata.properties[std::string(key)] = value;
        break;
      }
      default: message.skip();
    }
  }
  return parts;
}

// Says what the bytes are, given that they are no whole model.
std::string_view diagnose(std::string_view bytes, ParseResult result, const Metadata& metadata) {
  const std::string_view foreign = describe_foreign_file(bytes);
  if (!foreign.empty()) return foreign;
  // Writers put the IR version first.
  const bool begins_as_model = metadata.ir_version > 0 || bytes == "\x08";
  if (!begins_as_model || result == ParseResult::kMalformed) {
    return "not an ONNX model, or is corrupt: it does not parse as one";
  }
  if (result == ParseResult::kParsed) return "truncated, or not an ONNX model: it has no graph";
  return "truncated: it ends in the middle of the model; download or export it again";
}

// `subject` names the bytes in errors.
Model parse_model(std::string_view bytes, Source& source, std::string_view subject) {
  Model model;
  Metadata& metadata = model.metadata;
  ModelParts parts;
  const ParseResult result = parse_protobuf([&] { parts = split_model(bytes, metadata); });
  SARD_REQUIRE(result == ParseResult::kParsed && parts.graph, ErrorCode::kInvalidModel, "{} is {}",
               subject, diagnose(bytes, result, metadata));
  if (metadata.ir_version < kFirstIrWithOpsets) metadata.opsets.emplace("", 1);
  SARD_REQUIRE(!metadata.opsets.empty(), ErrorCode::kInvalidModel,
               "{} imports no opset: it is truncated, or was saved without opset_import", subject);
  const ParseResult inner = parse_protobuf([&] {
    try {
      read_main_graph(*parts.graph, source, model);
      for (const auto& [name, unused] : source.replacements)
        SARD_REQUIRE(!unused.must_exist, ErrorCode::kInvalidArgument,
                     "the model has no initializer named '{}' to replace", name);
      read_functions(parts.functions, source, model);
    } catch (Error& error) {
      if (error.code() == ErrorCode::kFailed) error.set_code(ErrorCode::kInvalidModel);
      throw;
    }
  });
  SARD_REQUIRE(inner == ParseResult::kParsed, ErrorCode::kInvalidModel,
               "{} is corrupt: its graph does not parse; download or export it again", subject);
  metadata.data_files = source.external.opened();
  return model;
}

Model read_unchanged_model(std::string_view bytes, Source& source, std::string_view subject) {
  Model model;
  source.read_unchanged([&] { model = parse_model(bytes, source, subject); });
  return model;
}

}  // namespace

Model read_model(const std::filesystem::path& path, const Replacements& replacements) {
  std::error_code ignored;
  SARD_REQUIRE(!std::filesystem::is_directory(path, ignored), ErrorCode::kFile,
               "'{}' is a folder; give the path of the .onnx file inside it", utf8_of(path));
  Source source = {nullptr, {folder_of(path), path}, replacements};
  const MessageFile file(path, MessageKind::kModel);
  source.file = &file;
  return read_unchanged_model(file.bytes(), source, fmt::format("the file '{}'", utf8_of(path)));
}

Model read_model(std::span<const std::byte> bytes, const std::filesystem::path& data_folder,
                 const std::filesystem::path& origin, const Replacements& replacements) {
  Source source = {nullptr, {data_folder, origin}, replacements};
  return read_unchanged_model(as_text(bytes), source, "the model's data");
}

}  // namespace sard::onnx

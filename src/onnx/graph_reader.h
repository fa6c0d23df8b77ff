// Reads GraphProto and the bodies of functions, and resolves their names.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "ir/model.h"
#include "onnx/tensor_reader.h"
#include "onnx/type_reader.h"

namespace sard::onnx {

using Opsets = std::map<std::string, int>;

// The parts of a graph or of a function's body, as messages that are still to be read.
struct GraphParts {
  std::string_view name;
  std::string_view description;
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::vector<std::string_view> hints;  // ValueInfoProto
  std::vector<std::string_view> initializers;
  std::vector<std::string_view> sparse_initializers;
  std::vector<std::string_view> nodes;
};

GraphParts split_graph(std::string_view bytes);

// "ai.onnx" and "" are one domain.
inline std::string_view normalize_domain(std::string_view domain) {
  return domain == "ai.onnx" ? std::string_view() : domain;
}

// Fills the model's graph and ports. Its metadata must have the IR version and the opsets.
void read_main_graph(std::string_view bytes, Source& source, Model& model);

// A domain that the function does not import has the model's opset.
Graph read_function_body(const GraphParts& parts, Source& source, const Opsets& function_opsets,
                         const Opsets& model_opsets);

}  // namespace sard::onnx

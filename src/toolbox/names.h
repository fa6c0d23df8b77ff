// The names of values in a document.
#pragma once

#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "onnx/document.h"

namespace sard::toolbox {

using onnx::Document;
using onnx::FunctionDocument;
using onnx::GraphDocument;
using onnx::GraphHolder;
using onnx::NodeDocument;
using onnx::Proto;

using Names = std::set<std::string, std::less<>>;

// Before this version, each initializer had to be listed as an input, which nobody could feed.
inline constexpr int64_t kFirstIrWithFreeInitializers = 4;

Names declared_names(const std::vector<Proto>& declarations);
Names initializer_names(const GraphDocument& graph);
// Of its inputs, its initializers and its nodes' outputs.
Names defined_names(const GraphDocument& graph);

// The node's inputs, and what its subgraphs read from outside themselves.
Names names_read_by(const NodeDocument& node);
// What the graph reads and does not define.
Names outer_names(const GraphDocument& graph);

// "node 'fc1' (Gemm)", as the engine's errors have it.
std::string describe_node(const NodeDocument& node);

// Hands out names that nothing in a document has, be it a value or a node.
class FreshNames {
 public:
  explicit FreshNames(Document& document);
  std::string take(const std::string& wanted);

 private:
  std::unordered_set<std::string> taken_;
  int64_t serial_ = 1;
};

}  // namespace sard::toolbox

// Removes what a model has no use for.
#pragma once

#include "toolbox/names.h"

namespace sard::toolbox {

// Removes the nodes and weights that no output depends on, in every graph, and what describes them.
// An initializer that a caller may override stays, and so does a node that has no outputs at all.
void remove_dead_parts(Document& document);

struct Opset {
  std::string domain;  // "ai.onnx" for the default one
  int64_t version;
};

// Returns the imports that it removed from the model itself. One always stays, as ONNX demands.
std::vector<Opset> remove_unused_opsets(Document& document);

}  // namespace sard::toolbox

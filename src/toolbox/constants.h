// Turns nodes into initializers.
#pragma once

#include "toolbox/survey.h"

namespace sard::toolbox {

// Replaces Constant nodes, except where ONNX allows no initializer or one would say less: in
// functions, in the subgraphs of IR 3, for sparse tensors, and for nodes that have unknown fields.
void convert_constant_nodes(Document& document);

// Replaces the main graph's nodes whose outputs the survey has found to be constant.
void fold_constant_nodes(Document& document, const Survey& facts);

}  // namespace sard::toolbox

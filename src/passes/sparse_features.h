#pragma once

#include "passes/pass.h"

namespace sard {

// Keeps word counts and one-hot codes sparse, from the encoder to the model that reads them.
bool sparse_features(Graph& graph, PassContext& context);

}  // namespace sard

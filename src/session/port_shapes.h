// The shapes of a model's inputs and outputs, beyond what its file declares.
#pragma once

#include <map>
#include <string>

#include "ir/model.h"
#include "passes/pass.h"

namespace sard {

// Gives the inputs' free dimensions of these names their sizes. Other names are ignored, so that
// one set of options serves several models.
void fix_input_dims(Model& model, const std::map<std::string, int64_t>& sizes);

// What the analysis has proven replaces what the file says of an output's type, and fills in for
// dimensions that it leaves open, with the names that the inputs give them.
void complete_outputs(Model& model, PassContext& context);

}  // namespace sard

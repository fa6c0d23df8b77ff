// The shapes of a model's inputs and outputs, beyond what its file declares.
#pragma once

#include <map>
#include <string>

#include "ir/model.h"
#include "passes/framework/pass.h"

namespace sard {

// Sizes for the inputs' free dimensions. What a model lacks is ignored, so that one set of options
// serves several models.
struct FixedDims {
  std::map<std::string, int64_t> by_name;
  std::map<std::string, int64_t> by_denotation;
};

// A dimension's name counts before its denotation.
void fix_input_dims(Model& model, const FixedDims& fixed);

// What the analysis has proven replaces what the file says of an output's type, and fills in for
// dimensions that it leaves open, with the names that the inputs give them.
void complete_outputs(Model& model, PassContext& context);

}  // namespace sard

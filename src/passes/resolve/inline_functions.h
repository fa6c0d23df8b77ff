#pragma once

#include "ir/model.h"
#include "registry/registry.h"

namespace sard {

// Replaces each call of one of the model's own functions by its body, and drops the functions.
// Comes before the analysis. Within a function, an If that tests for an optional input is replaced
// by the branch that it takes, since the other may name an input that the call left out.
void inline_functions(Model& model, const Registry& registry);

}  // namespace sard

#pragma once

#include <span>
#include <string>

#include "ir/model.h"

namespace sard {

// Appends values of the main graph to the model's outputs, unless they are outputs already.
void add_extra_outputs(Model& model, std::span<const std::string> names);

}  // namespace sard

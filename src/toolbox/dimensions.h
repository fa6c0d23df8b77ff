// Fixes and frees the dimensions of a model's inputs.
#pragma once

#include <variant>

#include "toolbox/survey.h"

namespace sard::toolbox {

struct DimChange {
  std::string dimension;  // a name, or "INPUT:AXIS"
  std::variant<int64_t, std::string> to;
};

// Sizes that the model declares elsewhere are forgotten if they may no longer hold.
void change_dims(Document& document, const std::vector<DimChange>& changes);

// Gives the outputs the sizes and names that are proven. Returns a note on each freed dimension
// that no output follows.
Names settle_output_dims(Document& document, const Survey& facts,
                         const std::vector<DimChange>& changes);

}  // namespace sard::toolbox

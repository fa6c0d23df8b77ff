// Cuts out the part of a model that lies between named values.
#pragma once

#include <map>

#include "ir/model.h"
#include "toolbox/names.h"

namespace sard::toolbox {

struct Cut {
  std::vector<std::string> inputs;    // in addition to those of the model's that are still needed
  std::vector<std::string> outputs;   // in place of the model's, unless there are none
  std::map<std::string, Port> types;  // for values that nothing else gives a type and a rank
};

void cut_model(Document& document, const Cut& cut);

}  // namespace sard::toolbox

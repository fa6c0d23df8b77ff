// Finds each of the faults at the first of which the reader would stop.
#pragma once

#include <optional>

#include "toolbox/survey.h"

namespace sard::toolbox {

// Runs `step`, and returns whether it succeeded. If not, its error is added to the problems.
bool attempt(std::vector<Problem>& problems, std::string_view kind, std::string_view context,
             FunctionRef<void()> step);

// The elements, if they can be read.
std::optional<Tensor> read_weight(const Proto& tensor, onnx::Source& source,
                                  std::vector<Problem>& problems);

// Removes the main graph's inputs and nodes that have faults, or hold any in their subgraphs. What
// they defined is then undefined.
void remove_faulty_parts(Document& document, std::vector<Problem>& problems);

}  // namespace sard::toolbox

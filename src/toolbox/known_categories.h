// The categories that a model's encoders know, for each column of its inputs.
#pragma once

#include <map>

#include "ir/graph.h"
#include "toolbox/report.h"

namespace sard::toolbox {

// By an input's position and a column of its last axis: a list of strings or of numbers.
std::map<std::pair<size_t, int64_t>, Json> known_categories(const Graph& graph);

}  // namespace sard::toolbox

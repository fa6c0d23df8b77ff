// The sizes that weights and attributes force on free dimensions.
#pragma once

#include <map>

#include "ir/graph.h"

namespace sard::toolbox {

// By symbol, in an analysed graph.
std::map<int64_t, int64_t> forced_sizes(const Graph& graph);

}  // namespace sard::toolbox

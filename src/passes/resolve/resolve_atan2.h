#pragma once

#include "ir/graph.h"

namespace sard {

// ONNX has no atan2, and the formula that PyTorch exports for it is wrong on the axes: NaN at the
// origin, and -pi on the negative x axis. This finds that whole formula, in subgraphs too, and puts
// standard operators in its place that give PyTorch's results. The graph need not be analysed.
void resolve_atan2(Graph& graph);

}  // namespace sard

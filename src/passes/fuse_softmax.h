#pragma once

#include "passes/pass.h"

namespace sard {

// Replaces Softmax and LogSoftmax that are spelled out, from ReduceMax on, by the operators.
bool fuse_softmax(Graph& graph, PassContext& context);

}  // namespace sard

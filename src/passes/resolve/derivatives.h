// The chain rule for each operator that Gradient can differentiate.
#pragma once

#include "passes/resolve/node_emitter.h"

namespace sard {

// What the gradient of one of the node's outputs adds to that of one of its inputs; kAbsent if
// nothing. Throws kUnsupported where there is no rule.
ValueId derivative(NodeEmitter& emitter, const Node& node, size_t input, size_t output,
                   ValueId gradient);

}  // namespace sard

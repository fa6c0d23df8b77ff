// Bounds on a graph's structure, far above those of real models. docs/models.md lists them.
#pragma once

#include <cstdint>

namespace sard {

// Subgraphs within subgraphs. Code may recurse over them, since this bounds its depth.
inline constexpr int kMaxSubgraphDepth = 64;

// Functions that call functions.
inline constexpr int kMaxFunctionDepth = 100;

// Nodes that inlining may add to one model.
inline constexpr int64_t kMaxInlinedNodes = 1'000'000;

}  // namespace sard

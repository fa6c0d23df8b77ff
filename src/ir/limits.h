// Bounds on a graph's structure, far above those of real models. docs/models.md lists them.
#pragma once

#include <cstdint>

namespace sard {

// Subgraphs within subgraphs. Code may recurse over them, since this bounds its depth.
inline constexpr int kMaxSubgraphDepth = 64;

// Functions that call functions.
inline constexpr int kMaxFunctionDepth = 100;

// What inlining may add to one model. Tensors are shared, so their elements do not count.
inline constexpr int64_t kMaxInlinedNodes = 1'000'000;
inline constexpr int64_t kMaxInlinedBytes = int64_t{1} << 30;

// What folding may read and write in one model, in bytes, and further for each byte of its weights.
inline constexpr int64_t kFoldingWork = int64_t{1} << 28;
inline constexpr int64_t kFoldingWorkPerWeight = 16;

// Gradient nodes in one graph, and gradients of gradients.
inline constexpr int kMaxGradientNodes = 1000;
inline constexpr int kMaxGradientOrder = 16;

}  // namespace sard

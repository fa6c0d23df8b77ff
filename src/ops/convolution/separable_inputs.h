// The inputs of the fused operator SeparableConv. The first four are those of a fused Conv, where W
// is the depthwise filter, and the bias and the addend belong to whichever convolution comes last.
#pragma once

#include <cstddef>

namespace sard::ops {

inline constexpr size_t kExpansionInput = 4;   // followed by its bias
inline constexpr size_t kProjectionInput = 6;  // followed by the bias that comes before it

}  // namespace sard::ops

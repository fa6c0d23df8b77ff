// Convolution that reads its patches where they lie. It pays where few filters share a patch.
#pragma once

#include "kernels/convolution.h"

namespace sard::kernels {

// Whether it is the better way for one group of plain panels.
bool suits_direct_convolution(const Window& window, const Panels& weights);

int64_t direct_scratch_size(const Window& window, const Panels& weights, Threads threads);

// The rows of `weights` are the channels of one tap after another.
void convolve_directly(const ConvolutionCall& call, const Panels& weights);

}  // namespace sard::kernels

// Convolution that reads its patches where they lie. It pays where few filters share a patch.
#pragma once

#include "kernels/conv/convolution.h"

namespace sard::kernels {

// Whether it can be the better way for such weights, and whether it is for one group of them.
bool may_convolve_directly(int64_t depth, int64_t columns);
bool suits_direct_convolution(const Window& window, const PackedMatrix& weights);

int64_t direct_scratch_size(const Window& window, const PackedMatrix& weights, Threads threads);

// The rows of `weights` are the channels of one tap after another.
void convolve_directly(const ConvolutionCall& call, const PackedMatrix& weights);

}  // namespace sard::kernels

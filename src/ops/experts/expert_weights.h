// One layer of all the experts of MoE or QMoE.
#pragma once

#include <vector>

#include "kernels/gemm/gemm.h"
#include "tensor/tensor.h"

namespace sard::ops {

struct ExpertLayer {
  int64_t experts;
  int64_t depth;
  int64_t columns;
  int64_t bits;        // 0 for floats
  int64_t block_size;  // 0 for one scale in each column
};

// The weights are [experts, columns, depth]. Floats have no scales, and zero points are optional.
// Throws if a size is wrong.
std::vector<kernels::PackedMatrix> pack_experts(const ExpertLayer& layer, const Tensor& weights,
                                                const Tensor* scales, const Tensor* zero_points,
                                                Precision precision);

}  // namespace sard::ops

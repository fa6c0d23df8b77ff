// Rotary position embedding from tables that have a row of angles for each position.
#pragma once

#include "tensor/dims.h"
#include "tensor/tensor.h"

namespace sard::ops {

// Requires two matrices of one shape, with angles for no more than a head of `depth`.
void require_rotary_tables(const Dims& cosines, const Dims& sines, Dim depth);

struct RotaryTables {
  // Turns the first `pairs` pairs of one head, and copies the rest. `x` may be `y`.
  void rotate(const float* x, float* y, int64_t depth, int64_t position) const;

  const Tensor& cosines;
  const Tensor& sines;
  int64_t pairs;
  bool interleaved;
};

}  // namespace sard::ops

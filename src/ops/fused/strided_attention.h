#pragma once

#include "kernels/attention/flash_attention.h"
#include "registry/operator.h"

namespace sard::ops {

// The fused Attention, as another device's kernel sees it.
class StridedAttention : public Operator {
 public:
  // For a call that has been prepared.
  virtual const kernels::AttentionShape& prepared_shape(const Call& call) const = 0;
};

}  // namespace sard::ops

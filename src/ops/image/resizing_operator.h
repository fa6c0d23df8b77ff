#pragma once

#include "ops/image/resampler.h"
#include "registry/operator.h"

namespace sard::ops {

// Resize and Upsample, as another device's kernel sees them.
class ResizingOperator : public Operator {
 public:
  virtual const SamplingOptions& sampling() const = 0;
  // For inputs that the shape rule has accepted.
  virtual ResizedAxes resized_axes(const CallView& call) const = 0;
};

}  // namespace sard::ops

// Resizes any axes of a tensor, one or two at a time.
#pragma once

#include <vector>

#include "ops/image/resample_pass.h"

namespace sard::ops {

using ResizedAxes = AxisList<ResizedAxis>;

class Resampler {
 public:
  // No length may be 0. Only the axes may differ from one call to the next.
  void plan(DType type, const ResizedAxes& axes, const SamplingOptions& options, int workers);
  void run(const Tensor& input, Tensor& output, Threads threads) const;

  // For kCropAndResize: overwrites what lies off the input with a scalar of the output's type.
  void extrapolate(const Tensor& value, Tensor& output) const;

 private:
  ResizedAxes axes_;
  int workers_ = 0;
  DType compute_ = DType::kUndefined;
  std::vector<ResamplePass> passes_;
};

}  // namespace sard::ops

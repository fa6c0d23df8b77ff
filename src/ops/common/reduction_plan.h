// The reduction of a tensor over any set of its axes.
#pragma once

#include <bitset>

#include "kernels/reduce/reduce.h"
#include "ops/common/lines.h"
#include "registry/contexts.h"

namespace sard::ops {

using AxisSet = std::bitset<kMaxRank>;

class ReductionPlan {
 public:
  // `type` is float, double, int64 or uint64. Integers wrap around, and have no kLogSumExp.
  void prepare(PrepareContext& context, DType type, const Shape& shape, AxisSet axes);
  void run(RunContext& context, kernels::Fold fold, const void* input, void* output) const;

 private:
  DType type_ = DType::kUndefined;
  // Each pass folds one run of neighbouring axes, and all but the last write to scratch memory.
  AxisList<Lines> passes_;
  AxisList<Scratch<std::byte>> results_;
};

}  // namespace sard::ops

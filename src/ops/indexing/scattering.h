// Writing slices to the positions that indices name.
#pragma once

#include <span>

#include "registry/operator.h"

namespace sard::ops {

enum class ScatterReduction { kNone, kAdd, kMul, kMax, kMin, kMean };

// Combines slice i of `updates` into slice positions[i] of `output`, or skips it if that position
// is negative. A slice has `inner` elements.
using SliceCombiner = void (*)(const void* updates, std::span<const int64_t> positions,
                               int64_t inner, void* output);

// Throws if the type has no such reduction. Halves have none: widen them first.
SliceCombiner slice_combiner(DType type, ScatterReduction reduction);

// Base of the operators whose output is input 0 with some slices updated. They may be kInPlace.
class ScatterOperator : public Operator {
 public:
  ScatterOperator(const NodeInfo& node, size_t updates_input);

  void prepare(PrepareContext& context) const final;
  void run(RunContext& context) const final;

 private:
  virtual int64_t slice_count(const CallView& context) const = 0;
  // The slice of the output that each slice of the updates goes to.
  virtual void locate(const CallView& context, std::span<int64_t> positions) const = 0;

  size_t updates_input_;
  bool widens_;
  SliceCombiner combine_;
};

}  // namespace sard::ops

// What a caller wants of one run: which outputs, in whose memory, from which inputs.
#pragma once

#include <span>

#include "tensor/value.h"

namespace sard {

struct BoundInput {
  const Value* value = nullptr;  // null if it is left out
  bool may_overwrite = false;    // The run may use its memory for intermediates.
};

struct BoundOutput {
  size_t index = 0;                // among the graph's outputs
  const Tensor* memory = nullptr;  // receives the elements; null for a new value
  bool on_device = false;          // The new value is left on the session's GPU.
};

struct Binding {
  std::span<const BoundInput> inputs;  // in the graph's order
  // In any order. Where their memory overlaps, the later one's elements are left in it.
  std::span<const BoundOutput> outputs;
};

}  // namespace sard

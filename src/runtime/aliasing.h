// Decides what a run may do with the caller's memory, given how its parts overlap.
#pragma once

#include "runtime/binding.h"
#include "runtime/selection.h"

namespace sard {

class Aliasing {
 public:
  Aliasing(const Program& program, const Selection& selection, const Binding& binding)
      : program_(program), selection_(selection), binding_(binding) {}

  // Whether the step that makes this output may write straight into the output's memory. That is so
  // unless another output overlaps it, or an input that is still to be read.
  bool can_write_in_place(const BoundOutput& output) const;
  // Whether intermediates may take this input's memory: it is allowed, and nothing else lies there.
  bool can_reuse(size_t input) const;

  // Whether the memory of some output, other than `except`, overlaps the value.
  bool overlaps_output(const Value& value, const BoundOutput* except = nullptr) const;

 private:
  bool is_done_with(SlotId input, const Value& value, const BoundOutput& output) const;

  const Program& program_;
  const Selection& selection_;
  const Binding& binding_;
};

}  // namespace sard

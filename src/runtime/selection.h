// The part of a program that some of its outputs need.
#pragma once

#include <span>
#include <vector>

#include "runtime/binding.h"
#include "runtime/program.h"

namespace sard {

class Selection {
 public:
  // Starts with every output.
  explicit Selection(const Program& program);

  // Returns whether that is a change. With every output, every step runs, as the graph is written.
  bool select(std::span<const BoundOutput> outputs);

  bool runs(size_t step) const { return runs_[step] != 0; }
  bool needs(SlotId slot) const { return slots_[slot].is_needed; }
  // Whether a selected output has the elements of this root.
  bool is_result(SlotId root) const { return slots_[root].is_result; }
  // Whether a step fills this tensor anew in each run, for exactly one selected output.
  bool gives_away(SlotId slot) const {
    return slots_[slot].results == 1 && storage(slot) == Storage::kHeap;
  }
  // Never kOutput.
  Storage storage(SlotId slot) const { return slots_[slot].storage; }
  std::span<const SlotId> final_releases() const { return final_releases_; }

 private:
  struct SlotUse {
    Storage storage;
    bool is_needed = false;
    bool is_result = false;
    int32_t results = 0;  // that are this very slot
  };

  void work_out();
  void need_inputs_of(const Step& step);

  const Program& program_;
  std::vector<size_t> outputs_;
  std::vector<uint8_t> runs_;
  std::vector<SlotUse> slots_;
  std::vector<SlotId> final_releases_;
};

}  // namespace sard

#include "runtime/selection.h"

#include <algorithm>
#include <numeric>

namespace sard {

Selection::Selection(const Program& program)
    : program_(program),
      outputs_(program.outputs.size()),
      runs_(program.steps.size()),
      slots_(program.slots.size()) {
  std::iota(outputs_.begin(), outputs_.end(), 0);
  work_out();
}

bool Selection::select(std::span<const BoundOutput> outputs) {
  if (std::ranges::equal(outputs, outputs_, {}, &BoundOutput::index)) return false;
  outputs_.resize(outputs.size());
  std::ranges::transform(outputs, outputs_.begin(), &BoundOutput::index);
  work_out();
  return true;
}

void Selection::work_out() {
  std::ranges::fill(slots_, SlotUse());
  for (const size_t output : outputs_) {
    const SlotId slot = program_.outputs[output];
    slots_[slot].is_needed = true;
    ++slots_[slot].results;
    slots_[program_.slots[slot].root].is_result = true;
  }
  const auto is_needed = [&](SlotId slot) { return slot != kAbsent && needs(slot); };
  const bool runs_all = std::ranges::all_of(program_.outputs, is_needed);
  for (size_t index = runs_.size(); index-- > 0;) {
    const Step& step = program_.steps[index];
    runs_[index] = runs_all || std::ranges::any_of(step.outputs, is_needed) ? 1 : 0;
    if (runs(index)) need_inputs_of(step);
  }
  for (size_t id = 0; id < slots_.size(); ++id) {
    const Slot& slot = program_.slots[id];
    slots_[id].storage = slot.storage != Storage::kOutput ? slot.storage
                         : is_result(slot.root)           ? Storage::kHeap
                                                          : Storage::kArena;
  }
  final_releases_ = program_.final_releases;
  std::erase_if(final_releases_, [&](SlotId slot) { return storage(slot) == Storage::kArena; });
}

void Selection::need_inputs_of(const Step& step) {
  const auto need = [&](SlotId slot) {
    if (slot != kAbsent) slots_[slot].is_needed = true;
  };
  if (step.inputs_by_output.empty()) std::ranges::for_each(step.inputs, need);
  for (size_t output = 0; output < step.inputs_by_output.size(); ++output) {
    if (step.outputs[output] == kAbsent || !needs(step.outputs[output])) continue;
    for (const size_t input : step.inputs_by_output[output]) need(step.inputs[input]);
  }
}

}  // namespace sard

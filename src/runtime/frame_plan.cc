// Plans a segment: prepares again the steps that a change has reached, and lays out the arena.
#include <algorithm>

#include "base/os/os.h"
#include "base/page_heap.h"
#include "base/poison.h"
#include "base/run_limits.h"
#include "registry/invoke.h"
#include "runtime/frame.h"

namespace sard {
namespace {

// In whole huge pages, a large arena also spreads evenly over the sets of the cache.
Buffer new_arena(int64_t bytes) {
  if (bytes < os::kHugePageBytes / 2) return Buffer(bytes);
  const page_heap::Scope scope;
  return Buffer(round_up(bytes, os::kHugePageBytes));
}

// Under AddressSanitizer, a gap follows each tensor, so that no overrun lands in another.
int64_t with_gap(int64_t bytes) {
  return kPoisonsMemory && bytes > 0 ? checked_add(bytes, kBufferAlignment) : bytes;
}

}  // namespace

// What the steps have prepared stays valid, so only the arena is laid out again.
void Frame::forget_plans() {
  for (SegmentState& state : segments_) state.planned_at = 0;
}

bool Frame::needs_plan(const Segment& segment, SegmentState& state) {
  for (size_t index = 0; index < segment.guards.size(); ++index) {
    const Guard guard = segment.guards[index];
    if (!selection_.needs(guard.slot)) continue;
    const Tensor& current = values_[guard.slot].tensor();
    Tensor& seen = state.guarded[index];
    if (guard.by_elements) {
      if (identical(current, seen)) continue;
      seen = current.clone();
    } else {
      if (current.shape() == seen.shape() && current.type() == seen.type()) continue;
      seen.describe(current.type(), current.shape());
    }
    changed_at_[guard.slot] = ++now_;
  }
  return state.planned_at == 0 || std::ranges::any_of(segment.depends_on, [&](SlotId slot) {
           return changed_at_[slot] > state.planned_at;
         });
}

void Frame::plan(const Segment& segment, SegmentState& state) {
  planner_.reset();
  state.actions.clear();
  size_t index = segment.first_step;
  try {
    for (; index < segment.end_step; ++index) {
      check_run_limits();
      const Step& step = program_.steps[index];
      if (step.kind != StepKind::kDynamic && selection_.runs(index)) refresh(index);
      if (step.kind == StepKind::kCached) continue;
      place(index);
      add_action(index, state);
    }
  } catch (Error& error) {
    explain(error, index);
    throw;
  }
  if (!arena_ || planner_.peak() > arena_.size()) {
    // Room to spare keeps a sequence that grows token by token from moving the arena each time.
    const int64_t spare = arena_ ? planner_.peak() / 8 : 0;
    arena_ = {};
    arena_ = new_arena(checked_add(planner_.peak(), spare));
  }
  state.planned_at = now_;
  state.arena_bytes = planner_.peak();
  point_tensors(segment, state);
}

void Frame::add_action(size_t index, SegmentState& state) {
  const Step& step = program_.steps[index];
  const bool is_placed = std::ranges::all_of(step.outputs, [&](SlotId slot) {
    return slot == kAbsent || selection_.storage(slot) == Storage::kArena;
  });
  const bool computes = selection_.runs(index) && !step.is_view && steps_[index].has_work;
  // A step that is left out may still be where the life of another's output ends.
  if ((is_placed || !selection_.runs(index)) && !computes && step.releases.empty()) return;
  const bool is_plain = computes && (is_placed || step.kind == StepKind::kDynamic);
  state.actions.push_back(
      {step.op.get(), &steps_[index].call, static_cast<int32_t>(index), is_plain, step.releases});
}

void Frame::refresh(size_t index) {
  const Step& step = program_.steps[index];
  StepState& state = steps_[index];
  const bool stale = state.prepared_at == 0 || std::ranges::any_of(step.inputs, [&](SlotId slot) {
                       return slot != kAbsent && changed_at_[slot] > state.prepared_at;
                     });
  if (!stale) return;
  state.prepared_at = ++now_;
  if (step.kind == StepKind::kCached) {
    recompute_cached(step, state.call);
    return;
  }
  const uint64_t changed = infer_outputs(*step.op, state.call);
  for (size_t output = 0; output < step.outputs.size(); ++output) {
    if (step.outputs[output] != kAbsent && (changed >> std::min<size_t>(output, 63) & 1U) != 0) {
      changed_at_[step.outputs[output]] = now_;
    }
  }
  if (!step.is_view) state.has_work = prepare_call(*step.op, state.call);
}

void Frame::recompute_cached(const Step& step, Call& call) {
  previous_.clear();
  for (const Value* output : call.outputs)
    previous_.push_back(output != nullptr ? output->tensor() : Tensor());
  infer_outputs(*step.op, call);
  if (step.is_view) {
    call.outputs[0]->tensor().share_data(call.inputs[0]->tensor());
  } else {
    run_on_heap(*step.op, call);
  }
  // A value that came out as before, such as the batch size, disturbs nothing downstream. It keeps
  // its old memory, which a prepared step may point into.
  for (size_t output = 0; output < step.outputs.size(); ++output) {
    const SlotId slot = step.outputs[output];
    if (slot == kAbsent) continue;
    if (previous_[output].owns_data() && identical(previous_[output], values_[slot].tensor())) {
      values_[slot].tensor().share_data(previous_[output]);
    } else {
      changed_at_[slot] = now_;
    }
  }
  previous_.clear();
}

void Frame::place(size_t index) {
  const Step& step = program_.steps[index];
  StepState& state = steps_[index];
  const bool runs = selection_.runs(index);
  for (const SlotId output : step.outputs) {
    if (step.is_view || output == kAbsent) continue;
    const bool needs_place = runs && selection_.storage(output) == Storage::kArena;
    places_[output] = needs_place ? place_output(step, output) : Place();
  }
  state.scratch = planner_.take(with_gap(runs ? state.call.scratch_bytes : 0));
  planner_.give_back(state.scratch);
  for (const SlotId slot : step.arena_frees) planner_.give_back(places_[slot].block);
}

Frame::Place Frame::place_output(const Step& step, SlotId output) {
  const Tensor& tensor = values_[output].tensor();
  for (const auto [taker, donor] : step.in_place) {
    const Tensor& input = values_[donor].tensor();
    if (taker != output || input.size() != tensor.size() || input.byte_size() != tensor.byte_size())
      continue;
    if (selection_.storage(donor) == Storage::kGiven && lent_[donor] != nullptr)
      return {.input = donor};
    if (selection_.storage(donor) != Storage::kArena) continue;
    const Place place = places_[donor];
    places_[donor].block.size = 0;  // It keeps its place, but has nothing left to give back.
    return place;
  }
  return {planner_.take(with_gap(tensor.byte_size()))};
}

void Frame::point_tensors(const Segment& segment, SegmentState& state) {
  for (size_t index = segment.first_step; index < segment.end_step; ++index) {
    const Step& step = program_.steps[index];
    if (step.kind != StepKind::kPlanned) continue;
    steps_[index].call.scratch = arena_.data() + steps_[index].scratch.offset;
    for (const SlotId output : step.outputs) {
      if (output == kAbsent || selection_.storage(output) != Storage::kArena) continue;
      const Place& place = places_[program_.slots[output].root];
      values_[output].tensor().point_to(place.input != kAbsent
                                            ? values_[place.input].tensor().bytes()
                                            : arena_.data() + place.block.offset);
    }
  }
  state.placed_in = arena_.data();
}

}  // namespace sard

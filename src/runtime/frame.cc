// Setting a frame up, and running it. frame_plan.cc has what happens when shapes change,
// and frame_binding.cc what happens to the caller's memory.
#include "runtime/frame.h"

#include <fmt/ranges.h>

#include "base/poison.h"
#include "base/run_limits.h"

namespace sard {
namespace {

// An estimate of what operators keep from `prepare`.
constexpr size_t kPlanBytesPerOperand = 512;

class FrameRunner final : public SubgraphRunner {
 public:
  FrameRunner(const Program& program, std::span<Value* const> captures, Threads threads,
              Frame& root)
      : program_(program), captures_(captures), threads_(threads), root_(root) {}

  void run(std::span<const Value* const> inputs, std::span<Value> results) override {
    if (!frame_) frame_ = std::make_unique<Frame>(program_, threads_, &root_);
    size_t index = 0;
    for (const Value* input : inputs) frame_->set_input(index++, *input);
    for (const Value* capture : captures_) frame_->set_input(index++, *capture);
    frame_->run(results);
  }

 private:
  const Program& program_;
  std::span<Value* const> captures_;
  Threads threads_;
  Frame& root_;
  std::unique_ptr<Frame> frame_;  // made on first use: a branch may never be taken
};

}  // namespace

Frame::Frame(const Program& program, Threads threads, Frame* root)
    : program_(program),
      root_(root != nullptr ? *root : *this),
      selection_(program),
      changed_at_(program.slots.size()),
      places_(program.slots.size()),
      lent_(program.slots.size()),
      steps_(program.steps.size()),
      segments_(program.segments.size()) {
  size_t operand_count = 0;
  for (const Step& step : program.steps) operand_count += step.inputs.size() + step.outputs.size();
  charge_.add(static_cast<int64_t>(program.slots.size() * sizeof(Value) +
                                   operand_count * kPlanBytesPerOperand));
  values_.reserve(program.slots.size());
  for (const Slot& slot : program.slots) {
    values_.emplace_back(slot.constant ? *slot.constant
                                       : Tensor::borrow(slot.type.element, {0}, nullptr));
  }
  operands_.reserve(operand_count);
  const auto operands = [&](const std::vector<SlotId>& slots) {
    for (const SlotId slot : slots) operands_.push_back(slot == kAbsent ? nullptr : &values_[slot]);
    return std::span<Value* const>(operands_).last(slots.size());
  };
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Step& step = program.steps[index];
    Call& call = steps_[index].call;
    const std::span<Value* const> inputs = operands(step.inputs);
    call.inputs = inputs.first(step.own_input_count);
    call.outputs = operands(step.outputs);
    call.threads = threads;
    call.precision = step.precision;
    size_t first_capture = step.own_input_count;
    for (size_t subgraph = 0; subgraph < step.subprograms.size(); ++subgraph) {
      const auto captures = inputs.subspan(first_capture, step.capture_counts[subgraph]);
      call.subgraphs.push_back(
          std::make_unique<FrameRunner>(*step.subprograms[subgraph], captures, threads, root_));
      first_capture += captures.size();
    }
  }
  for (size_t index = 0; index < segments_.size(); ++index) {
    segments_[index].guarded.resize(program.segments[index].guards.size());
  }
}

void Frame::set_input(size_t index, const Value& value) {
  const SlotId slot = program_.inputs[index];
  const Type& type = program_.slots[slot].type;
  // Kernels trust static types, and a subgraph's inputs come from an operator.
  const bool is_tensor = value.is_tensor() || value.kind() == Value::Kind::kDeviceTensor;
  SARD_REQUIRE(!type.is_tensor() || (is_tensor && value.tensor().type() == type.element),
               "input {} must be {}, but is {}", index, type, to_string(value));
  values_[slot] = value;
  note_run_bytes(value.tensor().size() * int64_t{sizeof(float)});  // near enough, and quick
}

void Frame::run(std::span<Value> results) {
  run_segments(nullptr);
  for (size_t index = 0; index < results.size(); ++index) take_result(index, results[index]);
  release(selection_.final_releases());
}

void Frame::take_result(size_t output, Value& result) {
  const SlotId slot = program_.outputs[output];
  Value& value = values_[slot];
  if (selection_.gives_away(slot) && value.tensor().owns_data()) {
    result = std::move(value.tensor());  // Its type and shape stay behind, for the plan.
  } else {
    result = value.retained();
  }
}

void Frame::run_segments(StepObserver* observer,
                         const FunctionRef<void(const Segment&)>* when_planned) {
  const RunLimits* limits = RunLimits::current();
  if (limits != nullptr) limits->check();  // A loop's body may have no step.
  for (size_t index = 0; index < segments_.size(); ++index) {
    const Segment& segment = program_.segments[index];
    SegmentState& state = segments_[index];
    if (needs_plan(segment, state)) plan(segment, state);
    if (state.placed_in != arena_.data()) point_tensors(segment, state);
    if (when_planned != nullptr) (*when_planned)(segment);
    note_run_bytes(state.arena_bytes);
    execute(state, observer, limits);
  }
}

void Frame::execute(const SegmentState& state, StepObserver* observer, const RunLimits* limits) {
  const Action* action = state.actions.data();
  set_poisoned(arena_.data(), arena_.size(), true);
  try {
    for (const Action* end = action + state.actions.size(); action != end; ++action) {
      if (limits != nullptr) limits->check();
      if constexpr (kPoisonsMemory) poison_operands(action->step, false);
      if (action->is_plain && observer == nullptr) {
        RunContext context(*action->call);
        action->op->run(context);
      } else {
        perform(*action, observer);
      }
      if constexpr (kPoisonsMemory) poison_operands(action->step, true);
      if (!action->releases.empty()) release(action->releases);
    }
  } catch (Error& error) {
    explain(error, action->step);
    throw;
  }
  set_poisoned(arena_.data(), arena_.size(), false);
}

// Under AddressSanitizer, a step can touch nothing in the arena but its own tensors and scratch.
void Frame::poison_operands(size_t index, bool poisoned) const {
  const Step& step = program_.steps[index];
  for (const std::vector<SlotId>* slots : {&step.inputs, &step.outputs}) {
    for (const SlotId slot : *slots) {
      if (slot == kAbsent || selection_.storage(slot) != Storage::kArena) continue;
      const Tensor& tensor = values_[slot].tensor();
      // A tensor of which only the shape is read may lie in an earlier arena.
      const auto offset =
          reinterpret_cast<uintptr_t>(tensor.bytes()) - reinterpret_cast<uintptr_t>(arena_.data());
      if (offset < static_cast<uintptr_t>(arena_.size())) {
        set_poisoned(tensor.bytes(), tensor.byte_size(), poisoned);
      }
    }
  }
  const Call& call = steps_[index].call;
  if (call.scratch != nullptr) set_poisoned(call.scratch, call.scratch_bytes, poisoned);
}

void Frame::perform(const Action& action, StepObserver* observer) {
  if (!selection_.runs(action.step)) return;
  const Step& step = program_.steps[action.step];
  Call& call = *action.call;
  if (step.is_view) {
    if (selection_.storage(step.outputs[0]) != Storage::kArena) {
      call.outputs[0]->tensor().share_data(call.inputs[0]->tensor());
    }
  } else {
    for (const SlotId output : step.outputs) {
      if (output == kAbsent || selection_.storage(output) != Storage::kHeap) continue;
      Tensor& tensor = values_[output].tensor();
      if (const Tensor* memory = lent_[output];
          memory != nullptr && memory->byte_size() == tensor.byte_size()) {
        tensor.point_to(writable(*memory));
      } else {
        tensor.allocate();
      }
    }
    if (steps_[action.step].has_work) {
      using Clock = StepObserver::Clock;
      const Clock::time_point start = observer != nullptr ? Clock::now() : Clock::time_point();
      RunContext context(call);
      action.op->run(context);
      if (observer != nullptr) observer->step_ran(step, call, start, Clock::now());
    }
  }
}

void Frame::release(std::span<const SlotId> slots) {
  for (const SlotId slot : slots) {
    Value& value = values_[slot];
    if (value.is_tensor()) {
      value.tensor().release_data();  // Its shape may still be asked for.
    } else {
      value = Value();
    }
  }
}

void Frame::explain(Error& error, size_t step) const {
  std::vector<std::string> inputs;
  for (const Value* input : steps_[step].call.inputs) {
    inputs.push_back(input != nullptr ? to_string(*input) : "none");
  }
  error.add_context(fmt::format("{} on ({})", program_.steps[step].label, fmt::join(inputs, ", ")));
}

}  // namespace sard

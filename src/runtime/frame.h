// The state of one run of a program: its values, its arena, and its plan for the last shapes.
#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "base/charges.h"
#include "base/function_ref.h"
#include "ir/model.h"
#include "runtime/arena_planner.h"
#include "runtime/selection.h"

namespace sard {

class Aliasing;
class RunLimits;

// Is told of each step of the main graph that a run executes.
class StepObserver {
 public:
  using Clock = std::chrono::steady_clock;
  virtual void step_ran(const Step& step, const Call& call, Clock::time_point start,
                        Clock::time_point end) = 0;

 protected:
  ~StepObserver() = default;
};

// Serves one run at a time. After a run that throws, it must be discarded.
class Frame {
 public:
  // A subgraph's frame has the main graph's as its `root`.
  Frame(const Program& program, Threads threads, Frame* root = nullptr);
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  // Chooses the outputs of the next run, and so the steps that it takes. At first, all are chosen.
  void select(std::span<const BoundOutput> outputs);
  bool needs_input(size_t index) const { return selection_.needs(program_.inputs[index]); }

  // The value must have the input's type, and stay as it is until `run` returns. It may lie on a
  // device only if all that read it are that device's operators.
  void set_input(size_t index, const Value& value);

  // Both check the thread's RunLimits before each step.
  // Gives every output. The results own their data, but may share it with constants, inputs and
  // each other.
  void run(std::span<Value> results);
  // Follows `select` and `set_input` for the same binding. Gives a value for each of its outputs,
  // to be moved away: none for one that has memory, and otherwise one that shares no memory, apart
  // from the keys of maps. The outputs' ports name them in errors.
  std::span<Value> run(const Binding& binding, std::span<const Port> ports, StepObserver* observer);

  // Whether the latest run may have changed its inputs, so that it cannot be repeated.
  bool has_overwritten_inputs() const { return has_overwritten_inputs_; }

  // How large the runs since the last call were: the bytes of their largest arena or input, those
  // of subgraphs included. All that a frame keeps grows with one of these.
  int64_t take_run_bytes() { return std::exchange(run_bytes_, 0); }

 private:
  using Time = uint64_t;  // orders changes and preparations; 0 is "never"

  // Where an intermediate lies: in a block of the arena, or in the memory of an input.
  struct Place {
    ArenaPlanner::Block block;
    SlotId input = kAbsent;
  };

  struct StepState {
    Call call;
    Time prepared_at = 0;
    bool has_work = true;
    ArenaPlanner::Block scratch;
  };

  // An entry of the flat list that a warm run walks.
  struct Action {
    const Operator* op;
    Call* call;
    int32_t step;
    bool is_plain;  // just runs, with nothing to allocate or share first
    std::span<const SlotId> releases;
  };

  struct SegmentState {
    Time planned_at = 0;
    int64_t arena_bytes = 0;
    const std::byte* placed_in = nullptr;  // the arena that its tensors point into
    std::vector<Tensor> guarded;           // as each guard last saw it
    std::vector<Action> actions;
  };

  // A bound tensor is const as a description. Its elements are there to be written.
  static std::byte* writable(const Tensor& memory) {
    return const_cast<std::byte*>(memory.bytes());
  }

  void run_segments(StepObserver* observer,
                    const FunctionRef<void(const Segment&)>* when_planned = nullptr);
  void take_result(size_t output, Value& result);
  void run_in_lent_memory(const Binding& binding, std::span<const Port> ports,
                          StepObserver* observer);
  bool lend_inputs(const Binding& binding, const Aliasing& aliasing);
  void collect_results(const Binding& binding, const Aliasing& aliasing,
                       std::span<const Port> ports);
  void forget_plans();
  bool needs_plan(const Segment& segment, SegmentState& state);
  void plan(const Segment& segment, SegmentState& state);
  void refresh(size_t index);
  void recompute_cached(const Step& step, Call& call);
  void place(size_t index);
  Place place_output(const Step& step, SlotId output);
  void add_action(size_t index, SegmentState& state);
  void point_tensors(const Segment& segment, SegmentState& state);
  void execute(const SegmentState& state, StepObserver* observer, const RunLimits* limits);
  void perform(const Action& action, StepObserver* observer);
  void poison_operands(size_t index, bool poisoned) const;
  void release(std::span<const SlotId> slots);
  void note_run_bytes(int64_t bytes) { root_.run_bytes_ = std::max(root_.run_bytes_, bytes); }
  void explain(Error& error, size_t step) const;

  const Program& program_;
  Frame& root_;
  int64_t run_bytes_ = 0;
  Selection selection_;
  bool reuses_inputs_ = false;
  bool has_overwritten_inputs_ = false;
  std::vector<Value> values_;
  std::vector<Time> changed_at_;  // when a slot's shape, or its cached or guarded elements, changed
  std::vector<Place> places_;
  // By root, the caller's memory that the run may write: an input's own, or that for an output.
  std::vector<const Tensor*> lent_;
  std::vector<Value*> operands_;
  std::vector<StepState> steps_;
  std::vector<SegmentState> segments_;
  std::vector<Tensor> previous_;
  std::vector<Value> results_;
  ArenaPlanner planner_;
  Buffer arena_;
  MemoryCharge charge_;  // for the values and the plan
  Time now_ = 1;
};

}  // namespace sard

// The state of one run of a program: its values, its arena, and its plan for the last shapes.
#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "base/charges.h"
#include "runtime/arena_planner.h"
#include "runtime/program.h"

namespace sard {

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

  // The value must have the input's type, and stay as it is until `run` returns. It may lie on a
  // device only if all that read it are that device's operators.
  void set_input(size_t index, const Value& value);

  // The results own their data, but may share it with constants, inputs and each other.
  // The thread's RunLimits are checked before each step.
  void run(std::span<Value> results, StepObserver* observer = nullptr);

  // How large the runs since the last call were: the bytes of their largest arena or input, those
  // of subgraphs included. All that a frame keeps grows with one of these.
  int64_t take_run_bytes() { return std::exchange(run_bytes_, 0); }

 private:
  using Time = uint64_t;  // orders changes and preparations; 0 is "never"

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
    const std::byte* bound_to = nullptr;
    std::vector<Tensor> guarded;  // as each guard last saw it
    std::vector<Action> actions;
  };

  bool needs_plan(const Segment& segment, SegmentState& state);
  void plan(const Segment& segment, SegmentState& state);
  void refresh(size_t index);
  void recompute_cached(const Step& step, Call& call);
  void place(size_t index);
  void bind(const Segment& segment, SegmentState& state);
  void execute(const SegmentState& state, StepObserver* observer, const RunLimits* limits);
  void perform(const Action& action, StepObserver* observer);
  void poison_operands(size_t index, bool poisoned) const;
  void release(std::span<const SlotId> slots);
  void note_run_bytes(int64_t bytes) { root_.run_bytes_ = std::max(root_.run_bytes_, bytes); }
  void explain(Error& error, size_t step) const;

  const Program& program_;
  Frame& root_;
  int64_t run_bytes_ = 0;
  std::vector<Value> values_;
  std::vector<Time> changed_at_;  // when a slot's shape, or its cached or guarded elements, changed
  std::vector<ArenaPlanner::Block> blocks_;
  std::vector<Value*> operands_;
  std::vector<StepState> steps_;
  std::vector<SegmentState> segments_;
  std::vector<Tensor> previous_;
  ArenaPlanner planner_;
  Buffer arena_;
  MemoryCharge charge_;  // for the values and the plan
  Time now_ = 1;
};

}  // namespace sard

// A graph compiled for running: its order, and where each value lives. Immutable and shared.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"
#include "registry/operator.h"

namespace sard {

struct Program;

using SlotId = int32_t;  // kAbsent where an input or output is left out

enum class Storage : uint8_t {
  kConstant,
  kGiven,    // an input of the graph
  kCached,   // follows from shapes and constants, so it is kept until they change
  kArena,    // has a planned place
  kHeap,     // has a planned shape, but outlives its segment or holds strings
  kOutput,   // an output of the graph: kHeap in a run that asks for it, and otherwise kArena
  kDynamic,  // made by its operator
};

struct Slot {
  Type type;
  Storage storage = Storage::kGiven;  // a view's is its root's
  SlotId root = kAbsent;              // the slot whose elements a view shares; otherwise itself
  std::optional<Tensor> constant;
  int32_t producer = -1;  // the step that makes it, if any
  int32_t last_use = -1;  // the last step that touches a root's elements, through its views too
};

// An output may be written over an input that ends at its step, if they are of one size and width.
struct InPlace {
  SlotId output;
  SlotId input_root;

  bool operator==(const InPlace&) const = default;
};

enum class StepKind : uint8_t {
  kCached,   // runs while its segment is planned
  kPlanned,  // its shapes are settled while its segment is planned
  kDynamic,
};

struct Step {
  std::shared_ptr<const Operator> op;
  std::string op_type;
  std::string label;
  StepKind kind = StepKind::kPlanned;
  bool is_view = false;
  Precision precision = Precision::kFloat;
  std::vector<SlotId> inputs;  // the operator's own, then the subgraphs' captures
  size_t own_input_count = 0;
  std::vector<SlotId> outputs;
  // The positions of the inputs that each output needs. Empty if every output needs them all.
  std::vector<std::vector<size_t>> inputs_by_output;
  std::vector<InPlace> in_place;
  std::vector<SlotId> arena_frees;  // kArena and kOutput roots that end here
  std::vector<SlotId> releases;     // other slots whose elements are let go of after this step
  std::vector<std::unique_ptr<const Program>> subprograms;
  std::vector<int> capture_counts;
};

// A value from outside a segment that nothing announces the changes of.
struct Guard {
  SlotId slot;
  bool by_elements;  // a shape rule reads its elements; otherwise only its shape matters
};

// Steps whose shapes can all be settled before the first of them runs.
struct Segment {
  size_t first_step = 0;
  size_t end_step = 0;
  std::vector<Guard> guards;
  std::vector<SlotId> depends_on;  // a change to any of these calls for a new plan
};

struct Program {
  std::vector<Slot> slots;
  std::vector<Step> steps;
  std::vector<Segment> segments;
  std::vector<SlotId> inputs;
  std::vector<SlotId> outputs;
  std::vector<SlotId> final_releases;
};

// Takes an analysed graph's operators and constants.
std::unique_ptr<const Program> compile(Graph& graph);

}  // namespace sard

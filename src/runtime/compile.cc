#include <algorithm>

#include "registry/invoke.h"
#include "registry/signature.h"
#include "runtime/program.h"

namespace sard {
namespace {

class Compiler {
 public:
  explicit Compiler(Graph& graph) : graph_(graph) {}

  std::unique_ptr<Program> compile() {
    for (const ValueId input : graph_.inputs()) program_->inputs.push_back(slot_for(input));
    program_->segments.emplace_back();
    for (const NodeId id : graph_.sorted_nodes()) {
      try {
        add_step(id);
      } catch (Error& error) {
        error.add_context(describe(graph_.node(id)));
        throw;
      }
    }
    program_->segments.back().end_step = program_->steps.size();
    for (const ValueId output : graph_.outputs()) {
      program_->outputs.push_back(slot_for(output));
      facts_[program_->outputs.back()].own_last_use = kEnd;
      facts_[program_->slots[program_->outputs.back()].root].is_output = true;
    }
    settle_storage();
    settle_lifetimes();
    return std::move(program_);
  }

 private:
  static constexpr int32_t kEnd = INT32_MAX;  // the "step" at which the graph's outputs are read

  struct Facts {
    int32_t segment = -1;  // that makes the value
    int32_t own_last_use = -1;
    int32_t listed_in = -1;  // the last segment that has it in `depends_on`
    int32_t elements_guarded_in = -1;
    bool shape_guarded = false;
    bool is_output = false;  // of a root: it or one of its views is an output of the graph
  };

  SlotId slot_for(ValueId id) {
    if (id == kAbsent) return kAbsent;
    slots_.resize(graph_.value_count(), kAbsent);
    if (slots_[id] != kAbsent) return slots_[id];
    const GraphValue& value = graph_.value(id);
    slots_[id] = static_cast<SlotId>(program_->slots.size());
    program_->slots.push_back({value.info.type,
                               value.constant ? Storage::kConstant : Storage::kGiven, slots_[id],
                               value.constant});
    facts_.emplace_back();
    return slots_[id];
  }

  Storage storage(SlotId slot) const { return program_->slots[slot].storage; }
  bool is_root(SlotId slot) const { return program_->slots[slot].root == slot; }
  int32_t current_segment() const { return static_cast<int32_t>(program_->segments.size()) - 1; }

  bool known_when_planning(SlotId slot) const {
    return slot == kAbsent || storage(slot) == Storage::kConstant ||
           storage(slot) == Storage::kCached;
  }

  static bool rule_reads(const OperatorDef& definition, size_t input) {
    return input < 32 && (definition.shape_inputs >> input & 1U) != 0;
  }

  void note_use(SlotId slot, int32_t step) {
    facts_[slot].own_last_use = step;
    program_->slots[program_->slots[slot].root].last_use = step;
  }

  std::vector<Type> types_of(const std::vector<SlotId>& slots) const {
    std::vector<Type> types;
    types.reserve(slots.size());
    for (const SlotId slot : slots)
      types.push_back(slot == kAbsent ? Type{} : program_->slots[slot].type);
    return types;
  }

  StepKind classify(const Step& step, const OperatorDef& definition) const {
    if (has_dynamic_outputs(definition, types_of(step.inputs), types_of(step.outputs))) {
      return StepKind::kDynamic;
    }
    if ((definition.traits & kReadsShapesOnly) != 0) return StepKind::kCached;
    const bool cached =
        (definition.traits & (kImpure | kKeepUnfolded)) == 0 &&
        std::ranges::all_of(step.inputs, [&](SlotId slot) { return known_when_planning(slot); });
    return cached ? StepKind::kCached : StepKind::kPlanned;
  }

  // Whether planning the step needs something that only running its segment can give.
  bool needs_new_segment(const Step& step, const OperatorDef& definition) const {
    for (size_t index = 0; index < step.inputs.size(); ++index) {
      const SlotId slot = step.inputs[index];
      if (known_when_planning(slot) || facts_[slot].segment != current_segment()) continue;
      if ((storage(slot) == Storage::kDynamic && is_root(slot)) || rule_reads(definition, index))
        return true;
    }
    return false;
  }

  void watch_inputs(const Step& step, const OperatorDef& definition) {
    Segment& segment = program_->segments.back();
    for (size_t index = 0; index < step.inputs.size(); ++index) {
      const SlotId slot = step.inputs[index];
      if (slot == kAbsent || storage(slot) == Storage::kConstant) continue;
      Facts& facts = facts_[slot];
      if (facts.segment == current_segment()) continue;
      if (std::exchange(facts.listed_in, current_segment()) != current_segment()) {
        segment.depends_on.push_back(slot);
      }
      if (rule_reads(definition, index) && !known_when_planning(slot)) {
        if (std::exchange(facts.elements_guarded_in, current_segment()) != current_segment()) {
          segment.guards.push_back({slot, true});
        }
      } else if (is_root(slot) &&
                 (storage(slot) == Storage::kGiven || storage(slot) == Storage::kDynamic) &&
                 !std::exchange(facts.shape_guarded, true)) {
        segment.guards.push_back({slot, false});
      }
    }
  }

  void place_outputs(const Step& step, int32_t position) {
    for (const SlotId output : step.outputs) {
      if (output == kAbsent) continue;
      Slot& slot = program_->slots[output];
      if (step.kind == StepKind::kCached) {
        slot.storage = Storage::kCached;
      } else if (step.is_view && known_when_planning(step.inputs[0])) {
        slot.storage = Storage::kHeap;  // The elements are fixed, but the shape comes from data.
      } else if (step.is_view) {
        slot.root = program_->slots[step.inputs[0]].root;
        slot.storage = storage(slot.root);
      } else {
        slot.storage = step.kind == StepKind::kDynamic ? Storage::kDynamic : Storage::kArena;
      }
      slot.producer = position;
      facts_[output].segment = current_segment();
      note_use(output, position);
    }
  }

  void add_step(NodeId id) {
    Node& node = graph_.node(id);
    const OperatorDef& definition = node.signature->definition;
    Step step = {.op = node.op,
                 .op_type = node.domain.empty() ? node.op_type : node.domain + "." + node.op_type,
                 .label = describe(node)};
    step.precision = node.precision;
    step.own_input_count = node.own_input_count();
    for (const ValueId input : node.inputs) step.inputs.push_back(slot_for(input));
    for (const ValueId output : node.outputs) step.outputs.push_back(slot_for(output));
    for (Subgraph& subgraph : node.subgraphs) {
      step.subprograms.push_back(sard::compile(*subgraph.graph));
      step.capture_counts.push_back(subgraph.capture_count);
    }
    step.inputs_by_output = node.op->inputs_by_output();
    step.kind = classify(step, definition);
    step.is_view = (definition.traits & kView) != 0 && step.kind != StepKind::kDynamic &&
                   step.outputs.size() == 1;

    const auto position = static_cast<int32_t>(program_->steps.size());
    if (step.kind != StepKind::kDynamic) {
      if (needs_new_segment(step, definition)) {
        program_->segments.back().end_step = position;
        program_->segments.push_back({.first_step = program_->steps.size()});
      }
      watch_inputs(step, definition);
    }
    for (const SlotId input : step.inputs) {
      if (input == kAbsent) continue;
      if (step.kind != StepKind::kCached) note_use(input, position);
      if ((definition.traits & kInPlace) != 0 && step.kind == StepKind::kPlanned && !step.is_view) {
        step.in_place.push_back({step.outputs[0], program_->slots[input].root});
      }
    }
    if (definition.kv_cache && step.kind == StepKind::kPlanned)
      allow_caches_in_place(step, *definition.kv_cache);
    place_outputs(step, position);
    program_->steps.push_back(std::move(step));
  }

  void allow_caches_in_place(Step& step, KvCachePorts ports) const {
    for (const size_t part : {0, 1}) {
      if (ports.past + part >= step.inputs.size() || ports.present + part >= step.outputs.size())
        return;
      const SlotId past = step.inputs[ports.past + part];
      const SlotId present = step.outputs[ports.present + part];
      const auto shares_past = [&](SlotId slot) {
        return slot != kAbsent && program_->slots[slot].root == past;
      };
      if (past != kAbsent && present != kAbsent && storage(past) == Storage::kGiven &&
          std::ranges::count_if(step.inputs, shares_past) == 1) {
        step.in_place.push_back({present, past});
      }
    }
  }

  // The segments share one arena, so what crosses from one to the next cannot live there.
  void settle_storage() {
    for (Slot& slot : program_->slots) {
      if (slot.storage != Storage::kArena) continue;
      const Facts& root = facts_[slot.root];
      const bool escapes = static_cast<size_t>(program_->slots[slot.root].last_use) >=
                           program_->segments[root.segment].end_step;
      if (root.is_output) slot.storage = Storage::kOutput;
      if (escapes || slot.type.element == DType::kString) slot.storage = Storage::kHeap;
    }
  }

  void settle_lifetimes() {
    for (SlotId id = 0; id < std::ssize(facts_); ++id) {
      if (known_when_planning(id)) continue;
      const bool is_output = storage(id) == Storage::kOutput;
      if (is_root(id) && (storage(id) == Storage::kArena || is_output))
        program_->steps[program_->slots[id].last_use].arena_frees.push_back(id);
      if (storage(id) == Storage::kArena) continue;
      if (is_output || facts_[id].own_last_use == kEnd || storage(id) == Storage::kGiven) {
        program_->final_releases.push_back(id);
      } else {
        program_->steps[facts_[id].own_last_use].releases.push_back(id);
      }
    }
    for (Step& step : program_->steps) {
      std::erase_if(step.in_place, [&](InPlace pair) {
        return &program_->steps[program_->slots[pair.input_root].last_use] != &step;
      });
    }
  }

  Graph& graph_;
  std::unique_ptr<Program> program_ = std::make_unique<Program>();
  std::vector<SlotId> slots_;  // by value id
  std::vector<Facts> facts_;   // by slot id
};

}  // namespace

std::unique_ptr<const Program> compile(Graph& graph) { return Compiler(graph).compile(); }

}  // namespace sard

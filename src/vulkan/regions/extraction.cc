#include "vulkan/regions/extraction.h"

#include <set>

namespace sard::vulkan {
namespace {

class NodePacker final : public Packer {
 public:
  NodePacker(const Graph& graph, const Node& node, WeightUploader& uploader, const Target& target)
      : Packer(graph, node, target), uploader_(uploader) {}

  Span pack(size_t index, const std::string& layout, int64_t words,
            FunctionRef<void(uint32_t*)> arrange) override {
    packed.insert(index);
    return uploader_.add(*constant(index), layout, words, arrange);
  }

  std::set<size_t> packed;

 private:
  WeightUploader& uploader_;
};

class Extractor {
 public:
  using SlotId = RegionProgram::SlotId;
  using Destination = RegionProgram::Destination;

  Extractor(Graph& graph, Placement& placement, WeightUploader& uploader, const Target& target)
      : graph_(graph),
        placement_(placement),
        uploader_(uploader),
        target_(target),
        positions_(graph.node_count()) {
    for (size_t position = 0; position < placement.order.size(); ++position)
      positions_[placement.order[position]] = position;
  }

  std::vector<ExtractedRegion> extract() {
    std::map<int, std::vector<NodeId>> stages;
    for (const NodeId id : placement_.order) {
      if (is_owned(id)) stages[placement_.nodes[id].stage].push_back(id);
    }
    std::vector<ExtractedRegion> regions;
    for (auto& [stage, owned] : stages) {
      stage_ = stage;
      slots_.clear();
      region_ = {.owned = std::move(owned)};
      for (const NodeId id : with_shape_arithmetic()) add_step(id);
      for (const NodeId id : region_.owned) add_outputs(id);
      settle_lifetimes();
      region_.program.weights = uploader_.weights();
      region_.program.target = target_;
      regions.push_back(std::move(region_));
    }
    return regions;
  }

 private:
  enum class Need { kShape, kOnDevice, kOnHost };

  // A region also takes in the nodes that ask for the shapes of its values.
  bool is_owned(NodeId id) const {
    const Role role = placement_.nodes[id].role;
    if (role != Role::kShapes) return role == Role::kDevice;
    return std::ranges::any_of(graph_.node(id).inputs, [&](ValueId input) {
      return input != kAbsent && placement_.role_of(graph_.value(input)) == Role::kDevice;
    });
  }

  std::vector<NodeId> with_shape_arithmetic() const {
    std::vector<NodeId> nodes = region_.owned;
    std::set<NodeId> copied;
    for (size_t next = 0; next < nodes.size(); ++next) {
      for (const ValueId input : graph_.node(nodes[next]).inputs) {
        if (input == kAbsent || placement_.role_of(graph_.value(input)) != Role::kShapes) continue;
        const NodeId producer = graph_.value(input).producer;
        if (!is_owned(producer) && copied.insert(producer).second) nodes.push_back(producer);
      }
    }
    std::ranges::sort(nodes, {}, [&](NodeId id) { return positions_[id]; });
    return nodes;
  }

  bool later_region_reads(const GraphValue& value) const {
    return std::ranges::any_of(value.uses, [&](Use use) {
      return placement_.device_reads(use) && placement_.nodes[use.node].stage > stage_;
    });
  }

  SlotId add_slot(ValueId id, bool is_on_host) {
    const GraphValue& value = graph_.value(id);
    const auto slot = static_cast<SlotId>(region_.program.slots.size());
    region_.program.slots.push_back({value.info.type.element, slot, is_on_host, value.constant});
    return slot;
  }

  // What the region makes, and a constant, serve every need.
  void share_slot(ValueId id, SlotId slot) {
    for (const Need need : {Need::kShape, Need::kOnDevice, Need::kOnHost})
      slots_[{id, need}] = slot;
  }

  SlotId input_slot(ValueId id, Need need) {
    if (id == kAbsent) return kAbsent;
    const GraphValue& value = graph_.value(id);
    if (placement_.role_of(value) == Role::kShapes) need = Need::kOnHost;
    if (value.constant && !slots_.contains({id, need})) share_slot(id, add_slot(id, true));
    const auto [entry, is_new] = slots_.try_emplace({id, need}, kAbsent);
    if (!is_new) return entry->second;
    const SlotId slot = entry->second = add_slot(id, need == Need::kOnHost);
    const auto twin = need == Need::kOnDevice ? twins_.find(id) : twins_.end();
    region_.program.inputs.push_back(slot);
    region_.inputs.push_back(twin != twins_.end() ? twin->second : id);
    if (need == Need::kOnDevice && twin == twins_.end() && later_region_reads(value))
      add_twin(id, slot);
    return slot;
  }

  void add_step(NodeId id) {
    const Node& node = graph_.node(id);
    Assignment& assignment = placement_.nodes[id];
    RegionProgram::Step step = {node.op, describe(node), assignment.role == Role::kShapes};
    NodePacker packer(graph_, node, uploader_, target_);
    if (assignment.support.kernel) assignment.support.kernel->pack(packer);
    step.kernel = std::move(assignment.support.kernel);
    for (int32_t index = 0; index < std::ssize(node.inputs); ++index) {
      const Need need = placement_.device_reads({id, index}) ? Need::kOnDevice
                        : step.is_on_host                    ? Need::kShape
                                                             : Need::kOnHost;
      step.inputs.push_back(input_slot(node.inputs[index], need));
      const Tensor* constant = graph_.constant(node.inputs[index]);
      if (constant != nullptr && need == Need::kOnDevice && !packer.packed.contains(index))
        region_.program.slots[step.inputs.back()].weights = uploader_.add(*constant);
    }
    for (const ValueId output : node.outputs) {
      step.outputs.push_back(output == kAbsent ? kAbsent : add_slot(output, step.is_on_host));
      if (output != kAbsent) share_slot(output, step.outputs.back());
    }
    std::vector<RegionProgram::Slot>& slots = region_.program.slots;
    if (!step.is_on_host && !step.kernel) slots[step.outputs[0]].root = slots[step.inputs[0]].root;
    region_.program.steps.push_back(std::move(step));
  }

  void add_output(ValueId id, RegionProgram::Output output) {
    region_.outputs.push_back(id);
    region_.program.outputs.push_back(output);
  }

  void add_twin(ValueId id, SlotId slot) {
    const ValueId twin = twins_[id] = graph_.add_value(graph_.value(id).name);
    graph_.value(twin).info = graph_.value(id).info;
    add_output(twin, {slot, Destination::kDevice});
  }

  void add_outputs(NodeId id) {
    for (const ValueId output : graph_.node(id).outputs) {
      if (output == kAbsent) continue;
      const GraphValue& value = graph_.value(output);
      const SlotId slot = slots_.at({output, Need::kShape});
      const bool is_shape = placement_.nodes[id].role == Role::kShapes;
      if (!is_shape && later_region_reads(value)) add_twin(output, slot);
      if (is_shape || value.output_uses > 1 ||
          std::ranges::any_of(value.uses, [&](Use use) { return placement_.host_reads(use); })) {
        add_output(output, {slot, Destination::kHost});
      } else if (value.output_uses == 1) {
        const size_t position =
            std::ranges::find(graph_.outputs(), output) - graph_.outputs().begin();
        add_output(output, {slot, Destination::kAsBound, position});
      }
    }
  }

  void settle_lifetimes() {
    RegionProgram& program = region_.program;
    std::vector<bool> is_needed(program.slots.size());
    for (const RegionProgram::Output& output : program.outputs)
      is_needed[program.slots[output.slot].root] = true;
    for (auto step = program.steps.rbegin(); step != program.steps.rend(); ++step) {
      for (const auto* slots : {&step->inputs, &step->outputs}) {
        for (const SlotId slot : *slots) {
          if (slot == kAbsent || is_needed[program.slots[slot].root]) continue;
          is_needed[program.slots[slot].root] = true;
          step->last_reads.push_back(program.slots[slot].root);
        }
      }
    }
  }

  Graph& graph_;
  Placement& placement_;
  WeightUploader& uploader_;
  const Target& target_;
  std::vector<size_t> positions_;  // by node, in the order
  std::map<ValueId, ValueId> twins_;

  int stage_ = 0;
  ExtractedRegion region_;
  std::map<std::pair<ValueId, Need>, SlotId> slots_;
};

}  // namespace

std::vector<ExtractedRegion> extract_regions(Graph& graph, Placement& placement,
                                             WeightUploader& uploader, const Target& target) {
  return Extractor(graph, placement, uploader, target).extract();
}

}  // namespace sard::vulkan

#include "vulkan/regions/region_program.h"

#include <fmt/ranges.h>

#include "registry/invoke.h"

namespace sard::vulkan {

bool RegionProgram::Step::makes_any(const std::vector<bool>& slots) const {
  return std::ranges::any_of(outputs, [&](SlotId slot) { return slot != kAbsent && slots[slot]; });
}

std::vector<bool> RegionProgram::slots_needed_for(const Deliveries& deliveries) const {
  std::vector<bool> needed(slots.size());
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (deliveries[index] != Delivery::kNone) needed[outputs[index].slot] = true;
  }
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    if (!step->makes_any(needed)) continue;
    for (const SlotId input : step->inputs) {
      if (input != kAbsent) needed[input] = true;
    }
  }
  return needed;
}

RegionValues::RegionValues(const RegionProgram& program) {
  values_.reserve(program.slots.size());
  for (const RegionProgram::Slot& slot : program.slots)
    values_.emplace_back(slot.constant ? *slot.constant : Tensor::borrow(slot.type, {0}, nullptr));
}

void RegionValues::take_step(const RegionProgram::Step& step, FunctionRef<void(Call&)> act) {
  operands_.clear();
  for (const auto* slots : {&step.inputs, &step.outputs}) {
    for (const auto slot : *slots) operands_.push_back(slot == kAbsent ? nullptr : &values_[slot]);
  }
  Call call = {std::span(operands_).first(step.inputs.size()),
               std::span(operands_).last(step.outputs.size())};
  try {
    infer_outputs(*step.op, call);
    act(call);
  } catch (Error& error) {
    std::vector<std::string> inputs;
    for (const Value* input : call.inputs)
      inputs.push_back(input != nullptr ? to_string(*input) : "none");
    error.add_context(fmt::format("{} on ({})", step.label, fmt::join(inputs, ", ")));
    throw;
  }
}

}  // namespace sard::vulkan

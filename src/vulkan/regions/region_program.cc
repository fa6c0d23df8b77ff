#include "vulkan/regions/region_program.h"

#include <fmt/ranges.h>

#include "registry/invoke.h"

namespace sard::vulkan {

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

// Runs a frame on a binding: lends it the caller's memory, and hands the results over.
#include <algorithm>
#include <cstring>

#include "runtime/aliasing.h"
#include "runtime/frame.h"

namespace sard {
namespace {

// Copies what a result shares with the model, an input or another result.
void make_exclusive(Value& value) {
  if (value.is_tensor()) {
    if (!value.tensor().is_sole_owner()) value = value.tensor().clone();
  } else if (value.kind() == Value::Kind::kSequence && value.keys_and_rows().empty() &&
             !value.items().empty() && value.items()[0].is_tensor()) {
    std::vector<Value> items(value.items().begin(), value.items().end());
    value = Value();
    for (Value& item : items) make_exclusive(item);
    value = Value::sequence(std::move(items));
  }
}

void require_room(const Tensor& memory, const Value& result, const Port& port) {
  const Tensor& tensor = result.tensor();
  SARD_REQUIRE(result.is_tensor(), ErrorCode::kInvalidArgument,
               "output '{}' is {}, and only a tensor can be bound to memory", port.name,
               to_string(result));
  SARD_REQUIRE(memory.type() == tensor.type() && memory.shape() == tensor.shape(),
               ErrorCode::kInvalidArgument,
               "the memory bound to output '{}' is tensor({}) of shape {}, and cannot take "
               "tensor({}) of shape {}",
               port.name, memory.type(), memory.shape(), tensor.type(), tensor.shape());
}

}  // namespace

void Frame::select(std::span<const BoundOutput> outputs) {
  has_overwritten_inputs_ = false;
  if (!selection_.select(outputs)) return;
  forget_plans();
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Step& step = program_.steps[index];
    if (step.inputs_by_output.empty()) continue;
    Value** operand = &operands_[steps_[index].call.inputs.data() - operands_.data()];
    for (const std::vector<SlotId>* slots : {&step.inputs, &step.outputs}) {
      for (const SlotId slot : *slots)
        *operand++ = slot != kAbsent && selection_.needs(slot) ? &values_[slot] : nullptr;
    }
  }
}

std::span<Value> Frame::run(const Binding& binding, std::span<const Port> ports,
                            StepObserver* observer) {
  results_.resize(binding.outputs.size());
  const bool lends_memory = std::ranges::any_of(binding.outputs, &BoundOutput::memory) ||
                            std::ranges::any_of(binding.inputs, &BoundInput::may_overwrite);
  if (lends_memory || reuses_inputs_) [[unlikely]] {
    run_in_lent_memory(binding, ports, observer);
    return results_;
  }
  run_segments(observer);
  for (size_t index = 0; index < results_.size(); ++index)
    take_result(binding.outputs[index].index, results_[index]);
  release(selection_.final_releases());
  for (Value& result : results_) make_exclusive(result);
  return results_;
}

void Frame::run_in_lent_memory(const Binding& binding, std::span<const Port> ports,
                               StepObserver* observer) {
  const Aliasing aliasing(program_, selection_, binding);
  const bool overwrites_inputs = lend_inputs(binding, aliasing);
  for (const BoundOutput& output : binding.outputs) {
    if (output.memory != nullptr && aliasing.can_write_in_place(output))
      lent_[program_.slots[program_.outputs[output.index]].root] = output.memory;
  }
  // Memory of a wrong shape is refused as soon as that is known, which is mostly before any step.
  const auto check_shapes = [&](const Segment& segment) {
    for (const BoundOutput& output : binding.outputs) {
      const SlotId slot = program_.outputs[output.index];
      const int32_t producer = program_.slots[slot].producer;
      const bool has_shape = producer < 0 || (std::cmp_less(producer, segment.end_step) &&
                                              program_.steps[producer].kind != StepKind::kDynamic);
      if (output.memory != nullptr && has_shape)
        require_room(*output.memory, values_[slot], ports[output.index]);
    }
    has_overwritten_inputs_ = overwrites_inputs;
  };
  const FunctionRef<void(const Segment&)> when_planned = check_shapes;
  run_segments(observer, &when_planned);
  collect_results(binding, aliasing, ports);
}

// Returns whether the run may write to any of them.
bool Frame::lend_inputs(const Binding& binding, const Aliasing& aliasing) {
  bool overwrites = false;
  reuses_inputs_ = false;
  for (size_t index = 0; index < binding.inputs.size(); ++index) {
    const SlotId slot = program_.inputs[index];
    const Value* input = binding.inputs[index].value;
    const bool reuses = selection_.needs(slot) && aliasing.can_reuse(index);
    if (reuses != (lent_[slot] != nullptr)) forget_plans();
    lent_[slot] = reuses ? &values_[slot].tensor() : nullptr;
    reuses_inputs_ |= reuses;
    if (input == nullptr || !(reuses || aliasing.overlaps_output(*input))) continue;
    overwrites = true;
    // Whatever keeps a borrowed tensor copies it, so nothing reads this memory after its last use.
    if (const Tensor& tensor = input->tensor(); input->is_tensor() && selection_.needs(slot))
      values_[slot] = Tensor::borrow(tensor.type(), tensor.shape(), tensor.bytes());
  }
  if (reuses_inputs_) {
    for (SegmentState& state : segments_) state.placed_in = nullptr;  // An input may have moved.
  }
  return overwrites;
}

void Frame::collect_results(const Binding& binding, const Aliasing& aliasing,
                            std::span<const Port> ports) {
  for (size_t index = 0; index < results_.size(); ++index) {
    const BoundOutput& output = binding.outputs[index];
    const SlotId slot = program_.outputs[output.index];
    const Value& value = values_[slot];
    if (output.memory == nullptr) {
      take_result(output.index, results_[index]);
      continue;
    }
    require_room(*output.memory, value, ports[output.index]);
    // One of the copies below could overwrite the source of another.
    results_[index] = aliasing.overlaps_output(value, &output) ? value.tensor().clone() : value;
    lent_[program_.slots[slot].root] = nullptr;
  }
  release(selection_.final_releases());
  for (size_t index = 0; index < results_.size(); ++index) {
    if (binding.outputs[index].memory == nullptr) make_exclusive(results_[index]);
  }
  for (size_t index = 0; index < results_.size(); ++index) {
    const Tensor* memory = binding.outputs[index].memory;
    if (memory == nullptr) continue;
    const Value result = std::exchange(results_[index], Value());
    if (result.tensor().bytes() != memory->bytes() && memory->size() > 0)
      std::memmove(writable(*memory), result.tensor().bytes(), memory->byte_size());
  }
}

}  // namespace sard

#include "runtime/aliasing.h"

#include <algorithm>

namespace sard {
namespace {

bool overlap(const Tensor& left, const Tensor& right) {
  const auto left_start = reinterpret_cast<uintptr_t>(left.bytes());
  const auto right_start = reinterpret_cast<uintptr_t>(right.bytes());
  const Tensor& lower = left_start <= right_start ? left : right;
  const uintptr_t distance = std::max(left_start, right_start) - std::min(left_start, right_start);
  return left.size() > 0 && right.size() > 0 &&
         distance < static_cast<uintptr_t>(lower.byte_size());
}

bool overlap(const Value& value, const Tensor& memory) {
  if (value.is_tensor()) return overlap(value.tensor(), memory);
  if (value.kind() == Value::Kind::kMap)
    return overlap(value.map_keys(), memory) || overlap(value.map_values(), memory);
  const auto parts = value.keys_and_rows().empty() ? value.items() : value.keys_and_rows();
  return std::ranges::any_of(parts, [&](const Value& part) { return overlap(part, memory); });
}

}  // namespace

bool Aliasing::can_write_in_place(const BoundOutput& output) const {
  const SlotId root = program_.slots[program_.outputs[output.index]].root;
  if (selection_.storage(root) != Storage::kHeap || output.memory->size() == 0) return false;
  for (const BoundOutput& other : binding_.outputs) {
    if (&other != &output && other.memory != nullptr && overlap(*other.memory, *output.memory))
      return false;
  }
  for (size_t index = 0; index < binding_.inputs.size(); ++index) {
    const Value* input = binding_.inputs[index].value;
    if (input != nullptr && overlap(*input, *output.memory) &&
        !is_done_with(program_.inputs[index], *input, output))
      return false;
  }
  return true;
}

bool Aliasing::is_done_with(SlotId input, const Value& value, const BoundOutput& output) const {
  // Other values may come to share a sequence's items, so its last use says nothing about them.
  if (!value.is_tensor() || selection_.is_result(input)) return false;
  const SlotId root = program_.slots[program_.outputs[output.index]].root;
  const int32_t writer = program_.slots[root].producer;
  if (program_.slots[input].last_use < writer) return true;
  const Tensor& tensor = value.tensor();
  const std::vector<InPlace>& allowed = program_.steps[writer].in_place;
  return tensor.bytes() == output.memory->bytes() && tensor.size() == output.memory->size() &&
         tensor.byte_size() == output.memory->byte_size() &&
         element_size(tensor.type()) == element_size(program_.slots[root].type.element) &&
         std::ranges::find(allowed, InPlace{root, input}) != allowed.end();
}

bool Aliasing::can_reuse(size_t input) const {
  const BoundInput& bound = binding_.inputs[input];
  if (!bound.may_overwrite || bound.value == nullptr || !bound.value->is_tensor() ||
      selection_.is_result(program_.inputs[input]) || overlaps_output(*bound.value))
    return false;
  return std::ranges::none_of(binding_.inputs, [&](const BoundInput& other) {
    return &other != &bound && other.value != nullptr &&
           overlap(*other.value, bound.value->tensor());
  });
}

bool Aliasing::overlaps_output(const Value& value, const BoundOutput* except) const {
  return std::ranges::any_of(binding_.outputs, [&](const BoundOutput& output) {
    return &output != except && output.memory != nullptr && overlap(value, *output.memory);
  });
}

}  // namespace sard

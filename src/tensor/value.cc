#include "tensor/value.h"

#include <algorithm>

namespace sard {

std::string to_string(const Type& type) {
  std::string text = fmt::format("tensor({})", type.element);
  if (type.is_map()) text = fmt::format("map({},{})", type.key, text);
  if (type.sequence) text = fmt::format("seq({})", text);
  if (type.optional) text = fmt::format("optional({})", text);
  return text;
}

Value Value::sequence(std::vector<Value> items) {
  Value value;
  value.kind_ = Kind::kSequence;
  value.items_borrow_ = std::ranges::any_of(items, [](const Value& item) {
    return item.is_tensor() ? !item.tensor_.owns_data() : item.items_borrow_;
  });
  value.items_ = std::make_shared<const std::vector<Value>>(std::move(items));
  return value;
}

Value Value::map(Tensor keys, Tensor values) {
  SARD_REQUIRE(keys.rank() == 1 && keys.shape() == values.shape(),
               "a map needs as many keys as values, in one axis, but has {} and {}", keys.shape(),
               values.shape());
  std::vector<Value> halves;
  halves.reserve(2);
  halves.emplace_back(std::move(keys));
  halves.emplace_back(std::move(values));
  Value value = sequence(std::move(halves));
  value.kind_ = Kind::kMap;
  return value;
}

Value Value::retained() const {
  if (is_tensor()) return tensor_.retained();
  if (!items_borrow_) return *this;
  std::vector<Value> kept;
  kept.reserve(items_->size());
  for (const Value& item : *items_) kept.push_back(item.retained());
  Value value = sequence(std::move(kept));
  value.kind_ = kind_;
  return value;
}

std::string to_string(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::kTensor: return to_string(value.tensor());
    case Value::Kind::kSequence: return fmt::format("a sequence of {} items", value.items().size());
    case Value::Kind::kMap:
      return fmt::format("a map from {} to {}", value.map_keys().type(), value.map_values().type());
    default: return "an empty optional";
  }
}

}  // namespace sard

#include "tensor/value.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "base/charges.h"

namespace sard {

std::string to_string(const Type& type) {
  std::string text = fmt::format("tensor({})", type.element);
  if (type.is_map()) text = fmt::format("map({},{})", type.key, text);
  if (type.sequence) text = fmt::format("seq({})", text);
  if (type.optional) text = fmt::format("optional({})", text);
  return text;
}

struct Value::Storage {
  explicit Storage(std::vector<Value> items) : slots(std::move(items)), taken(slots.size()) {
    charge.add(static_cast<int64_t>(slots.size() * sizeof(Value)));
  }

  std::vector<Value> slots;
  std::atomic<size_t> taken;  // Each slot is written once, by whoever takes it.
  MemoryCharge charge;        // for the slots, and the row maps
  std::vector<Value> row_maps;
  std::once_flag row_maps_made;
  std::shared_ptr<const DeviceData> device_data;
};

Value Value::sequence(std::vector<Value> items) {
  Value value;
  value.kind_ = Kind::kSequence;
  value.items_borrow_ = std::ranges::any_of(items, [](const Value& item) {
    return item.is_tensor() ? !item.tensor_.owns_data() : item.items_borrow_;
  });
  value.item_count_ = items.size();
  value.storage_ = std::make_shared<Storage>(std::move(items));
  value.first_item_ = value.storage_->slots.data();
  return value;
}

Value Value::appended(const Value& item) const {
  if (is_map_rows_) return sequence({items().begin(), items().end()}).appended(item);
  Value longer = *this;
  size_t end = item_count_;
  if (end == storage_->slots.size() || !storage_->taken.compare_exchange_strong(end, end + 1)) {
    const size_t capacity = 2 * item_count_ + 2;
    std::vector<Value> slots;
    slots.reserve(capacity);
    for (const Value& old : items()) slots.push_back(old.retained());
    slots.resize(capacity);
    longer = sequence(std::move(slots));
    longer.storage_->taken = item_count_ + 1;
  }
  longer.storage_->slots[item_count_] = item.retained();
  longer.item_count_ = item_count_ + 1;
  return longer;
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

Value Value::map_rows(Tensor keys, Tensor rows) {
  SARD_REQUIRE(keys.rank() == 1 && rows.rank() == 2 && rows.dim(1) == keys.size(),
               "maps need one key per column, but there are {} and {}", keys.shape(), rows.shape());
  const int64_t count = rows.dim(0);
  std::vector<Value> parts;
  parts.reserve(2);
  parts.emplace_back(std::move(keys));
  parts.emplace_back(std::move(rows));
  Value value = sequence(std::move(parts));
  value.item_count_ = count;
  value.is_map_rows_ = true;
  return value;
}

Value Value::on_device(DType type, const Shape& shape, std::shared_ptr<const DeviceData> data) {
  Value value = sequence({});
  value.kind_ = Kind::kDeviceTensor;
  value.tensor_.describe(type, shape);
  value.storage_->device_data = std::move(data);
  return value;
}

const DeviceData* Value::device_data() const {
  return kind_ == Kind::kDeviceTensor ? storage_->device_data.get() : nullptr;
}

const Value* Value::row_maps() const {
  std::call_once(storage_->row_maps_made, [&] {
    const Tensor& keys = first_item_[0].tensor_;
    const Tensor& rows = first_item_[1].tensor_;
    storage_->charge.add(checked_mul(rows.dim(0), 3 * sizeof(Value) + sizeof(Storage)));
    const BudgetScope charged_already(nullptr);
    std::vector<Value> maps;
    maps.reserve(item_count_);
    for (int64_t row = 0; row < rows.dim(0); ++row) {
      maps.push_back(map(keys, rows.part(row * keys.size(), keys.shape())));
    }
    storage_->row_maps = std::move(maps);
  });
  return storage_->row_maps.data();
}

Value Value::retained() const {
  if (is_tensor()) return tensor_.retained();
  if (!items_borrow_) return *this;
  std::vector<Value> kept;
  kept.reserve(item_count_);
  for (const Value& item : items()) kept.push_back(item.retained());
  Value value = sequence(std::move(kept));
  value.kind_ = kind_;
  return value;
}

std::string to_string(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::kTensor: return to_string(value.tensor());
    case Value::Kind::kSequence: return fmt::format("a sequence of {} items", value.item_count());
    case Value::Kind::kMap:
      return fmt::format("a map from {} to {}", value.map_keys().type(), value.map_values().type());
    case Value::Kind::kDeviceTensor:
      return fmt::format("{} on {}", to_string(value.tensor()), value.device_data()->device());
    default: return "an empty optional";
  }
}

}  // namespace sard

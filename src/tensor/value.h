// What flows along a graph's edges, and its static type.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tensor/dims.h"
#include "tensor/tensor.h"

namespace sard {

// Every type that a standard operator takes: optional(seq(map(key, element))), each layer or not.
struct Type {
  DType element = DType::kUndefined;
  DType key = DType::kUndefined;  // defined for maps
  bool sequence = false;
  bool optional = false;

  bool defined() const { return element != DType::kUndefined; }
  bool is_map() const { return key != DType::kUndefined; }
  bool is_tensor() const { return !is_map() && !sequence && !optional; }
  bool operator==(const Type&) const = default;
};

std::string to_string(const Type& type);  // ONNX's spelling: "seq(tensor(float))"

// What is known of a value at load.
struct ValueInfo {
  Type type;
  std::optional<Dims> shape;  // of a tensor, when its rank is known

  void transfer(auto& archive) { archive(type, shape); }
};

// Elements that lie in a device's memory, where only that device's operators can read them.
class DeviceData {
 public:
  virtual ~DeviceData() = default;
  virtual Tensor download() const = 0;
  virtual std::string_view device() const = 0;  // "vulkan:0"
};

// An optional that holds something is simply that thing; an empty one is kNone.
class Value {
 public:
  enum class Kind : uint8_t { kNone, kTensor, kSequence, kMap, kDeviceTensor };

  Value() = default;
  Value(Tensor tensor) : tensor_(std::move(tensor)), kind_(Kind::kTensor) {}
  static Value sequence(std::vector<Value> items);
  // Two tensors of rank 1 and equal length. Many maps can share one tensor of keys.
  static Value map(Tensor keys, Tensor values);
  // A sequence of maps from `keys` to each row of a matrix; both own their data. The maps are made
  // only if `items` is called, as they cost more than most classifiers do.
  static Value map_rows(Tensor keys, Tensor rows);

  // Its `tensor()` has the type and the shape, and no elements.
  static Value on_device(DType type, const Shape& shape, std::shared_ptr<const DeviceData> data);

  Kind kind() const { return kind_; }
  bool is_none() const { return kind_ == Kind::kNone; }
  bool is_tensor() const { return kind_ == Kind::kTensor; }

  // Unchecked: static types guarantee the kind, except that an optional may be kNone.
  const Tensor& tensor() const { return tensor_; }
  Tensor& tensor() { return tensor_; }
  std::span<const Value> items() const {
    return {is_map_rows_ ? row_maps() : first_item_, item_count_};
  }
  size_t item_count() const { return item_count_; }
  // The keys and the matrix of a value that map_rows made; empty for any other.
  std::span<const Value> keys_and_rows() const { return {first_item_, is_map_rows_ ? 2U : 0U}; }
  const Tensor& map_keys() const { return first_item_[0].tensor_; }
  const Tensor& map_values() const { return first_item_[1].tensor_; }

  const DeviceData* device_data() const;  // null unless it is a kDeviceTensor

  // A sequence with one more item, which it retains. Takes constant time when amortized.
  Value appended(const Value& item) const;

  // A value that may be kept: borrowed tensors in it are copied, and the rest is shared.
  Value retained() const;

 private:
  struct Storage;

  const Value* row_maps() const;

  Tensor tensor_;
  std::shared_ptr<Storage> storage_;  // Longer sequences may share it.
  const Value* first_item_ = nullptr;
  size_t item_count_ = 0;
  Kind kind_ = Kind::kNone;
  bool items_borrow_ = false;
  bool is_map_rows_ = false;
};

std::string to_string(const Value& value);  // "float[2, 3]", "a sequence of 4 items"

}  // namespace sard

SARD_FORMAT_WITH_TO_STRING(sard::Type);

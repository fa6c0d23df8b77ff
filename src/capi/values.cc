#include "capi/values.h"

#include "capi/model_info.h"
#include "capi/npy_file.h"
#include "capi/status.h"
#include "onnx/value_io.h"
#include "tensor/convert.h"

using namespace sard;
using namespace sard::capi;

static_assert(static_cast<SardKind>(Value::Kind::kMap) == SARD_MAP);
static_assert(kDTypeCount == SARD_FLOAT6E3M2 + 1);

namespace {

bool is_element_type(SardType type) { return type > 0 && type < kDTypeCount; }

const Tensor* tensor_of(const SardValue* handle) {
  const SardKind kind = sard_value_kind(handle);
  return kind == SARD_TENSOR || kind == SARD_DEVICE_TENSOR ? &unwrap(handle)->tensor() : nullptr;
}

const Tensor& required_tensor(const SardValue* handle, std::string_view name) {
  const Value& value = *unwrap(required(handle, name));
  SARD_REQUIRE(value.is_tensor(), ErrorCode::kInvalidArgument, "`{}` must be a tensor, but is {}",
               name, to_string(value));
  return value.tensor();
}

// Whatever the engine finds wrong while a value is made from the caller's parts is the caller's.
template <class Make>
SardStatus create_value(SardValue** result, const Make& make) {
  const SardStatus status = create(result, [&] { return new_handle(make()); });
  return status == SARD_FAILED ? SARD_INVALID_ARGUMENT : status;
}

// Whether the value has the layers of the type, down to its items.
bool has_containers(const Value& value, Type type) {
  if (value.is_none()) return type.optional;
  if (!type.sequence)
    return value.kind() == (type.is_map() ? Value::Kind::kMap : Value::Kind::kTensor);
  return value.kind() == Value::Kind::kSequence &&
         std::ranges::all_of(value.items(), [&](const Value& item) {
           return has_containers(item, {type.element, type.key});
         });
}

}  // namespace

DType capi::checked_type(SardType type) {
  SARD_REQUIRE(is_element_type(type), ErrorCode::kInvalidArgument, "{} is not an element type",
               type);
  return static_cast<DType>(type);
}

Shape capi::checked_shape(const int64_t* dims, size_t rank) {
  SARD_REQUIRE(rank <= kMaxRank, ErrorCode::kInvalidArgument,
               "a tensor may have at most {} axes, not {}", kMaxRank, rank);
  return rank == 0 ? Shape() : Shape(required(dims, "dims"), dims + rank);
}

const char* sard_type_name(SardType type) {
  // The names are literals, so they end in a zero byte.
  return to_string(is_element_type(type) ? static_cast<DType>(type) : DType::kUndefined).data();
}

size_t sard_type_size(SardType type) {
  return is_element_type(type) && type != SARD_STRING ? element_size(static_cast<DType>(type)) : 0;
}

SardStatus sard_tensor_create(SardType type, const int64_t* dims, size_t rank, SardValue** tensor) {
  return create_value(tensor,
                      [&] { return Tensor::zeros(checked_type(type), checked_shape(dims, rank)); });
}

SardStatus sard_tensor_borrow(SardType type, const int64_t* dims, size_t rank, const void* data,
                              SardValue** tensor) {
  return create_value(tensor, [&] {
    SARD_REQUIRE(type != SARD_STRING, "strings cannot be borrowed: use sard_tensor_set_string");
    // Kernels may hand an empty tensor's address to memcpy, which takes no null.
    static constexpr std::max_align_t kNothing = {};
    Tensor borrowed = Tensor::borrow(checked_type(type), checked_shape(dims, rank),
                                     data != nullptr ? data : &kNothing);
    if (borrowed.size() > 0) {
      const size_t parts = kComplexTypes.contains(borrowed.type()) ? 2 : 1;
      const size_t alignment = sard_type_size(type) / parts;
      SARD_REQUIRE((reinterpret_cast<uintptr_t>(required(data, "data")) & (alignment - 1)) == 0,
                   "elements of type {} must be aligned to {} bytes", borrowed.type(), alignment);
    }
    return borrowed;
  });
}

SardStatus sard_tensor_convert(const SardValue* tensor, SardType type, SardValue** result) {
  return create_value(
      result, [&] { return converted(required_tensor(tensor, "tensor"), checked_type(type)); });
}

SardStatus sard_sequence_create(const SardValue* const* items, size_t count, SardValue** sequence) {
  return create_value(sequence, [&] {
    std::vector<Value> shared;
    shared.reserve(count);
    for (size_t i = 0; i < count; ++i) {
      const Value& item = *unwrap(required(required(items, "items")[i], "item"));
      SARD_REQUIRE(item.is_tensor() || item.kind() == Value::Kind::kMap,
                   "a sequence holds tensors or maps, but item {} is {}", i, to_string(item));
      shared.push_back(item);
    }
    return Value::sequence(std::move(shared));
  });
}

SardStatus sard_map_create(const SardValue* keys, const SardValue* values, SardValue** map) {
  return create_value(map, [&] {
    return Value::map(required_tensor(keys, "keys"), required_tensor(values, "values"));
  });
}

SardStatus sard_value_share(const SardValue* value, SardValue** shared) {
  return create_value(shared, [&] { return *unwrap(required(value, "value")); });
}

SardStatus sard_none_create(SardValue** none) {
  return create_value(none, [] { return Value(); });
}

void sard_value_release(SardValue* value) { delete unwrap(value); }

SardKind sard_value_kind(const SardValue* value) {
  return value != nullptr ? static_cast<SardKind>(unwrap(value)->kind()) : SARD_NONE;
}

SardType sard_tensor_type(const SardValue* tensor) {
  const Tensor* found = tensor_of(tensor);
  return found != nullptr ? static_cast<SardType>(found->type()) : SARD_UNDEFINED;
}

size_t sard_tensor_rank(const SardValue* tensor) {
  const Tensor* found = tensor_of(tensor);
  return found != nullptr ? found->rank() : 0;
}

const int64_t* sard_tensor_dims(const SardValue* tensor) {
  const Tensor* found = tensor_of(tensor);
  return found != nullptr ? found->shape().begin() : nullptr;
}

size_t sard_tensor_size(const SardValue* tensor) {
  const Tensor* found = tensor_of(tensor);
  return found != nullptr ? found->size() : 0;
}

void* sard_tensor_data(const SardValue* tensor) {
  const Tensor* found = tensor_of(tensor);
  if (found == nullptr || found->type() == DType::kString) return nullptr;
  return const_cast<std::byte*>(found->bytes());
}

const char* sard_tensor_string(const SardValue* tensor, size_t index, size_t* length) {
  const bool exists = sard_tensor_type(tensor) == SARD_STRING && index < sard_tensor_size(tensor);
  const std::string* text = exists ? tensor_of(tensor)->data<std::string>() + index : nullptr;
  if (length != nullptr) *length = exists ? text->size() : 0;
  return exists ? text->c_str() : nullptr;
}

SardStatus sard_tensor_set_string(SardValue* tensor, size_t index, const char* text,
                                  size_t length) {
  return guarded([&] {
    const Tensor* found = tensor_of(tensor);
    SARD_REQUIRE(found != nullptr && found->type() == DType::kString &&
                     index < static_cast<size_t>(found->size()),
                 ErrorCode::kInvalidArgument, "{} has no string at index {}",
                 to_string(required_tensor(tensor, "tensor")), index);
    unwrap(tensor)->tensor().data<std::string>()[index].assign(
        length > 0 ? required(text, "text") : "", length);
  });
}

size_t sard_sequence_size(const SardValue* sequence) {
  return sard_value_kind(sequence) == SARD_SEQUENCE ? unwrap(sequence)->item_count() : 0;
}

const SardValue* sard_sequence_item(const SardValue* sequence, size_t index) {
  const SardValue* item = nullptr;
  if (index < sard_sequence_size(sequence)) {
    guarded([&] { item = wrap(&unwrap(sequence)->items()[index]); });
  }
  return item;
}

const SardValue* sard_sequence_map_keys(const SardValue* sequence) {
  if (sequence == nullptr || unwrap(sequence)->keys_and_rows().empty()) return nullptr;
  return wrap(&unwrap(sequence)->keys_and_rows().front());
}

const SardValue* sard_sequence_map_rows(const SardValue* sequence) {
  if (sard_sequence_map_keys(sequence) == nullptr) return nullptr;
  return wrap(&unwrap(sequence)->keys_and_rows().back());
}

const SardValue* sard_map_keys(const SardValue* map) {
  return sard_value_kind(map) == SARD_MAP ? wrap(&unwrap(map)->items().front()) : nullptr;
}

const SardValue* sard_map_values(const SardValue* map) {
  return sard_value_kind(map) == SARD_MAP ? wrap(&unwrap(map)->items().back()) : nullptr;
}

SardStatus sard_value_read(const char* path, const SardPort* port, SardValue** value) {
  return create_value(value, [&] {
    const std::filesystem::path file = required_path(path, "path");
    if (file.extension() == ".npy") return Value(read_npy(file));
    return onnx::read_value(file, port != nullptr ? port->info.type : Type());
  });
}

SardStatus sard_value_write(const char* path, const SardPort* port, const SardValue* value) {
  return guarded([&] {
    const std::filesystem::path file = required_path(path, "path");
    const Value& content = *unwrap(required(value, "value"));
    if (file.extension() == ".npy") return write_npy(file, content);
    const Type type = port != nullptr ? port->info.type : Type();
    SARD_REQUIRE(has_containers(content, type), ErrorCode::kInvalidArgument,
                 "the value is {}, which needs a port of its own kind to be written",
                 to_string(content));
    onnx::write_value(file, content, type, port != nullptr ? port->name : "");
  });
}

// Errors, values, and the ports that they pass through. Part of sard.hpp.
#pragma once

#include <sard/sard.h>

#include <algorithm>
#include <complex>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// The inline namespace keeps these names apart from the engine's own in a static link.
namespace sard {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  Error(SardStatus status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  SardStatus status() const { return status_; }

 private:
  SardStatus status_;
};

inline void check(SardStatus status) {
  if (status != SARD_OK) throw Error(status, sard_last_error());
}

// The element type of a C++ type.
template <class T>
inline constexpr SardType kTypeOf = SARD_UNDEFINED;
// clang-format off
template <> inline constexpr SardType kTypeOf<float> = SARD_FLOAT;
template <> inline constexpr SardType kTypeOf<double> = SARD_DOUBLE;
template <> inline constexpr SardType kTypeOf<bool> = SARD_BOOL;
template <> inline constexpr SardType kTypeOf<int8_t> = SARD_INT8;
template <> inline constexpr SardType kTypeOf<int16_t> = SARD_INT16;
template <> inline constexpr SardType kTypeOf<int32_t> = SARD_INT32;
template <> inline constexpr SardType kTypeOf<int64_t> = SARD_INT64;
template <> inline constexpr SardType kTypeOf<uint8_t> = SARD_UINT8;
template <> inline constexpr SardType kTypeOf<uint16_t> = SARD_UINT16;
template <> inline constexpr SardType kTypeOf<uint32_t> = SARD_UINT32;
template <> inline constexpr SardType kTypeOf<uint64_t> = SARD_UINT64;
template <> inline constexpr SardType kTypeOf<std::complex<float>> = SARD_COMPLEX64;
template <> inline constexpr SardType kTypeOf<std::complex<double>> = SARD_COMPLEX128;
// clang-format on

// The dimensions of a tensor to be made, for the length of a call: `{1, 3}`, a vector or a span.
class DimsRef : public std::span<const int64_t> {
 public:
  using span::span;
  DimsRef(std::span<const int64_t> dims) : span(dims) {}
  DimsRef(std::initializer_list<int64_t> dims) : span(dims.begin(), dims.size()) {}
};

namespace detail {

inline std::string utf8(const std::filesystem::path& path) {
  const auto text = path.u8string();
  return {text.begin(), text.end()};
}

template <auto kRelease>
struct Releaser {
  template <class Handle>
  void operator()(Handle* handle) const {
    kRelease(handle);
  }
};

template <class Handle, auto kRelease>
using Owned = std::unique_ptr<Handle, Releaser<kRelease>>;

// Calls a function whose last parameter receives a new handle.
template <class Handle, class Function, class... Args>
Handle* create(Function function, Args... args) {
  Handle* handle = nullptr;
  check(function(args..., &handle));
  return handle;
}

}  // namespace detail

struct Port;

// A tensor, sequence, map or empty optional that something else owns.
class ValueRef {
 public:
  ValueRef() = default;
  explicit ValueRef(const SardValue* handle) : handle_(handle) {}

  const SardValue* handle() const { return handle_; }
  SardKind kind() const { return sard_value_kind(handle_); }
  std::string_view device() const { return handle_ != nullptr ? sard_value_device(handle_) : ""; }

  SardType type() const { return sard_tensor_type(handle_); }
  std::span<const int64_t> dims() const {
    return {sard_tensor_dims(handle_), sard_tensor_rank(handle_)};
  }
  size_t size() const { return sard_tensor_size(handle_); }
  std::span<std::byte> bytes() const {
    require_host();
    return {static_cast<std::byte*>(sard_tensor_data(handle_)), size() * sard_type_size(type())};
  }
  template <class T>
  std::span<T> elements() const {
    constexpr SardType kWanted = kTypeOf<std::remove_const_t<T>>;
    static_assert(kWanted != SARD_UNDEFINED, "use bytes() or string() for this type");
    if (type() != kWanted) {
      throw Error(SARD_INVALID_ARGUMENT,
                  std::string("the value is not a tensor of ") + sard_type_name(kWanted));
    }
    require_host();
    return {static_cast<T*>(sard_tensor_data(handle_)), size()};
  }
  std::string_view string(size_t index) const {
    size_t length = 0;
    const char* text = sard_tensor_string(handle_, index, &length);
    if (text == nullptr) throw Error(SARD_INVALID_ARGUMENT, "the value has no such string");
    return {text, length};
  }

  size_t item_count() const { return sard_sequence_size(handle_); }
  ValueRef item(size_t index) const { return ValueRef(sard_sequence_item(handle_, index)); }
  // Without a handle, unless this is a classifier's sequence of maps.
  ValueRef shared_map_keys() const { return ValueRef(sard_sequence_map_keys(handle_)); }
  ValueRef map_rows() const { return ValueRef(sard_sequence_map_rows(handle_)); }
  ValueRef map_keys() const { return ValueRef(sard_map_keys(handle_)); }
  ValueRef map_values() const { return ValueRef(sard_map_values(handle_)); }

  // To a .npy or .pb file. Anything but a tensor needs the port that it belongs to.
  void write(const std::filesystem::path& path, const Port* port = nullptr) const;

 protected:
  const SardValue* handle_ = nullptr;

 private:
  void require_host() const {
    if (kind() != SARD_DEVICE_TENSOR) return;
    throw Error(SARD_INVALID_ARGUMENT, "the tensor lies on a GPU; copy it to the CPU first");
  }
};

// Owns its handle. A default-constructed Value has none, and stands for an input that is left out.
class Value : public ValueRef {
 public:
  Value() = default;
  explicit Value(SardValue* handle) : ValueRef(handle) {}
  Value(Value&& other) noexcept : ValueRef(other.release()) {}
  Value& operator=(Value&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Value() { sard_value_release(release()); }

  static Value zeros(SardType type, DimsRef dims) {
    return make(sard_tensor_create, type, dims.data(), dims.size());
  }
  // The elements must outlive the value.
  static Value borrow(SardType type, DimsRef dims, const void* data) {
    return make(sard_tensor_borrow, type, dims.data(), dims.size(), data);
  }
  template <class Container>
  static Value borrow(DimsRef dims, const Container& elements) {
    using Element = std::remove_cvref_t<decltype(*std::data(elements))>;
    Value tensor = borrow(kTypeOf<Element>, dims, std::data(elements));
    tensor.require_size(std::size(elements));
    return tensor;
  }
  template <class Container>
  static Value borrow(DimsRef dims, const Container&& temporary) = delete;
  static Value strings(DimsRef dims, std::span<const std::string> texts) {
    Value tensor = zeros(SARD_STRING, dims);
    tensor.require_size(texts.size());
    for (size_t i = 0; i < texts.size(); ++i) tensor.set_string(i, texts[i]);
    return tensor;
  }
  static Value sequence(std::span<const Value> items) {
    std::vector<const SardValue*> handles(items.size());
    std::ranges::transform(items, handles.begin(), &Value::handle);
    return make(sard_sequence_create, handles.data(), handles.size());
  }
  static Value map(ValueRef keys, ValueRef values) {
    return make(sard_map_create, keys.handle(), values.handle());
  }
  static Value none() { return make(sard_none_create); }
  static Value share(ValueRef value) { return make(sard_value_share, value.handle()); }
  static Value converted(ValueRef tensor, SardType type) {
    return make(sard_tensor_convert, tensor.handle(), type);
  }
  static Value copied_to(ValueRef tensor, const std::string& device) {
    return make(sard_tensor_copy_to, tensor.handle(), device.c_str());
  }
  // From a .npy or .pb file. Anything but a tensor needs the port that it is meant for.
  static Value read(const std::filesystem::path& path, const Port* port = nullptr);

  void set_string(size_t index, std::string_view text) {
    check(sard_tensor_set_string(const_cast<SardValue*>(handle_), index, text.data(), text.size()));
  }
  SardValue* release() { return const_cast<SardValue*>(std::exchange(handle_, nullptr)); }

 private:
  template <class Function, class... Args>
  static Value make(Function function, Args... args) {
    return Value(detail::create<SardValue>(function, args...));
  }
  void require_size(size_t count) const {
    if (count == size()) return;
    throw Error(SARD_INVALID_ARGUMENT, "the shape holds " + std::to_string(size()) +
                                           " elements, not " + std::to_string(count));
  }
};

struct Dimension {
  int64_t size;  // -1 if not fixed
  std::string name;
};

// An input or output of a model.
struct Port {
  explicit Port(const SardPort* port)
      : name(sard_port_name(port)),
        type_text(sard_port_type_text(port)),
        kind(sard_port_kind(port)),
        element_type(sard_port_element_type(port)),
        key_type(sard_port_key_type(port)),
        optional(sard_port_is_optional(port) != 0),
        has_default(sard_port_has_default(port) != 0),
        handle(port) {
    if (sard_port_rank(port) >= 0) shape.emplace();
    for (int axis = 0; axis < sard_port_rank(port); ++axis) {
      shape->push_back({sard_port_dim(port, axis), sard_port_dim_name(port, axis)});
    }
  }

  std::string name;
  std::string type_text;
  SardKind kind;
  SardType element_type;
  SardType key_type;
  bool optional;
  bool has_default;
  std::optional<std::vector<Dimension>> shape;  // when the rank is known
  const SardPort* handle;                       // lives as long as the session or ModelInfo
};

inline void ValueRef::write(const std::filesystem::path& path, const Port* port) const {
  check(sard_value_write(detail::utf8(path).c_str(), port != nullptr ? port->handle : nullptr,
                         handle_));
}

inline Value Value::read(const std::filesystem::path& path, const Port* port) {
  return make(sard_value_read, detail::utf8(path).c_str(),
              port != nullptr ? port->handle : nullptr);
}

}  // namespace v1
}  // namespace sard

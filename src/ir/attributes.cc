#include "ir/attributes.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace sard {
namespace {

template <class T>
const T& required(const T* found, std::string_view name) {
  SARD_REQUIRE(found != nullptr, "attribute '{}' is required", name);
  return *found;
}

template <class T>
const T& or_empty(const T* found) {
  static const T empty;
  return found != nullptr ? *found : empty;
}

struct CopySize {
  template <class T>
  size_t operator()(const T& /*small*/) const {
    return 0;
  }
  size_t operator()(const std::string& text) const { return text.size(); }
  template <class T>
  size_t operator()(const std::vector<T>& list) const {
    size_t bytes = list.size() * sizeof(T);
    for (const T& item : list) bytes += (*this)(item);
    return bytes;
  }
};

}  // namespace

int64_t copy_size(const Attribute& attribute) {
  return static_cast<int64_t>(sizeof(Attribute) + std::visit(CopySize(), attribute));
}

std::string_view attribute_kind(const Attribute& attribute) {
  static constexpr std::array<std::string_view, std::variant_size_v<Attribute>> kNames = {
      "int",    "float",   "string",  "tensor", "ints",
      "floats", "strings", "tensors", "type",   "reference"};
  return kNames[attribute.index()];
}

// Out of line, since the variant's copies are slow to compile.
Attributes::Attributes() = default;
Attributes::Attributes(std::initializer_list<Entries::value_type> entries) : entries_(entries) {}
Attributes::Attributes(const Attributes& other) = default;
Attributes::Attributes(Attributes&& other) noexcept = default;
Attributes& Attributes::operator=(const Attributes& other) = default;
Attributes& Attributes::operator=(Attributes&& other) noexcept = default;
Attributes::~Attributes() = default;

void Attributes::set(std::string_view name, Attribute value) {
  entries_.insert_or_assign(std::string(name), std::move(value));
}

void Attributes::transfer(Archive& archive) {
  archive(entries_);
  archive.address(are_equal_);
  archive.address(transfer_);
  if (transfer_ != nullptr) transfer_(archive, parameters_);
}

void Attributes::erase(std::string_view name) { entries_.erase(std::string(name)); }

bool Attributes::has(std::string_view name) const { return entries_.contains(name); }

template <class T>
const T* Attributes::find(std::string_view name) const {
  const auto entry = entries_.find(name);
  if (entry == entries_.end()) return nullptr;
  const T* value = std::get_if<T>(&entry->second);
  SARD_REQUIRE(value != nullptr, "attribute '{}' must be of kind {}, not {}", name,
               attribute_kind(Attribute(std::in_place_type<T>)), attribute_kind(entry->second));
  return value;
}

int64_t Attributes::get_int(std::string_view name, std::optional<int64_t> fallback) const {
  const auto* found = find<int64_t>(name);
  return found == nullptr && fallback ? *fallback : required(found, name);
}

bool Attributes::get_flag(std::string_view name, bool fallback) const {
  return get_int(name, fallback ? 1 : 0) != 0;
}

float Attributes::get_float(std::string_view name, std::optional<float> fallback) const {
  const auto* found = find<float>(name);
  return found == nullptr && fallback ? *fallback : required(found, name);
}

std::string_view Attributes::get_string(std::string_view name,
                                        std::optional<std::string_view> fallback) const {
  const auto* found = find<std::string>(name);
  return found == nullptr && fallback ? *fallback : std::string_view(required(found, name));
}

DType Attributes::get_dtype(std::string_view name, std::optional<DType> fallback) const {
  return !has(name) && fallback ? *fallback : dtype_from_onnx(get_int(name));
}

const Tensor& Attributes::get_tensor(std::string_view name) const {
  return required(find<Tensor>(name), name);
}

const ValueInfo& Attributes::get_type(std::string_view name) const {
  return required(find<ValueInfo>(name), name);
}

const Ints& Attributes::get_ints(std::string_view name) const { return or_empty(find<Ints>(name)); }

const Floats& Attributes::get_floats(std::string_view name) const {
  return or_empty(find<Floats>(name));
}

const Strings& Attributes::get_strings(std::string_view name) const {
  return or_empty(find<Strings>(name));
}

int Attributes::choice_index(std::string_view name,
                             std::initializer_list<std::string_view> choices) const {
  const std::string_view given = get_string(name, *choices.begin());
  const auto match = std::ranges::find(choices, given);
  SARD_REQUIRE(match != choices.end(), "attribute '{}' is '{}', but must be one of: {}", name,
               given, fmt::join(choices, ", "));
  return static_cast<int>(match - choices.begin());
}

}  // namespace sard

// A node's attributes, subgraphs aside.
#pragma once

#include <any>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/archive.h"
#include "tensor/tensor.h"
#include "tensor/value.h"

namespace sard {

using Ints = std::vector<int64_t>;
using Floats = std::vector<float>;
using Strings = std::vector<std::string>;

// Inside a function's body: stands for the calling node's attribute of this name.
struct AttributeReference {
  std::string name;

  void transfer(Archive& archive) { archive(name); }
};

// A sparse tensor is made dense when it is read.
using Attribute = std::variant<int64_t, float, std::string, Tensor, Ints, Floats, Strings,
                               std::vector<Tensor>, ValueInfo, AttributeReference>;

// "int", "float", "string", "tensor", "ints", "floats", "strings", "tensors", "type", "reference"
std::string_view attribute_kind(const Attribute& attribute);

// About the memory that a copy takes. Tensors share their elements.
int64_t copy_size(const Attribute& attribute);

class Attributes {
 public:
  using Entries = std::map<std::string, Attribute, std::less<>>;

  Attributes();
  Attributes(std::initializer_list<Entries::value_type> entries);
  Attributes(const Attributes& other);
  Attributes(Attributes&& other) noexcept;
  Attributes& operator=(const Attributes& other);
  Attributes& operator=(Attributes&& other) noexcept;
  ~Attributes();

  void set(std::string_view name, Attribute value);
  void erase(std::string_view name);
  bool has(std::string_view name) const;
  const Entries& entries() const { return entries_; }

  // The getters throw if the attribute is of another kind, or is missing and has no fallback.
  int64_t get_int(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool get_flag(std::string_view name, bool fallback = false) const;
  float get_float(std::string_view name, std::optional<float> fallback = {}) const;
  std::string_view get_string(std::string_view name,
                              std::optional<std::string_view> fallback = {}) const;
  DType get_dtype(std::string_view name, std::optional<DType> fallback = {}) const;
  const Tensor& get_tensor(std::string_view name) const;
  const ValueInfo& get_type(std::string_view name) const;

  // A missing list is empty.
  const Ints& get_ints(std::string_view name) const;
  const Floats& get_floats(std::string_view name) const;
  const Strings& get_strings(std::string_view name) const;

  // The position of a string attribute among `choices`, as an enum that is in the same order. The
  // first choice is the default.
  template <class Enum>
  Enum get_choice(std::string_view name, std::initializer_list<std::string_view> choices) const {
    return static_cast<Enum>(choice_index(name, choices));
  }

  // A fused operator's parameters are a type of their own, which no file holds.
  template <class T>
  void set_parameters(T parameters) {
    parameters_ = std::move(parameters);
    transfer_ = transfer_any<T>;
    are_equal_ = [](const std::any& left, const std::any& right) {
      if constexpr (std::equality_comparable<T>) {
        return right.type() == typeid(T) &&
               std::any_cast<const T&>(left) == std::any_cast<const T&>(right);
      }
      return false;
    };
  }
  // The defaults, if none have been set.
  template <class T>
  T parameters() const {
    return parameters_.has_value() ? std::any_cast<T>(parameters_) : T();
  }
  bool has_parameters_of(const Attributes& other) const {
    return parameters_.has_value() ? are_equal_(parameters_, other.parameters_)
                                   : !other.parameters_.has_value();
  }

  void transfer(Archive& archive);

 private:
  template <class T>
  const T* find(std::string_view name) const;
  int choice_index(std::string_view name, std::initializer_list<std::string_view> choices) const;

  Entries entries_;
  std::any parameters_;
  bool (*are_equal_)(const std::any&, const std::any&) = nullptr;
  AnyTransfer transfer_ = nullptr;
};

}  // namespace sard

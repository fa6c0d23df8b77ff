// Stores objects for the cache of prepared models, and makes them again. One function of a type,
// `transfer`, serves both directions by listing its fields:
//
//   void transfer(auto& archive) { archive(depth_, weights_); }
//
// An archive is read only by the build that wrote it, so types keep their layout in memory.
#pragma once

#include <any>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/error.h"
#include "base/memory.h"

namespace sard {

// The base of a class that is held by a pointer to its base. See SARD_ARCHIVABLE.
class Archivable {
 public:
  using Blank = Archivable* (*)();

  virtual ~Archivable() = default;
  virtual Blank blank() const = 0;
  virtual void transfer(Archive& archive) = 0;
};

// Among the public members of such a class, with all its fields.
#define SARD_ARCHIVABLE(Class, ...)                   \
  Class() = default;                                  \
  Blank blank() const override {                      \
    return []() -> Archivable* { return new Class; }; \
  }                                                   \
  void transfer(Archive& archive) override { archive(__VA_ARGS__); }

// Small things go into the index. Large arrays go into the data, from where they are never copied.
class Archive {
 public:
  // An array that is to be written into the data.
  struct Block {
    int64_t offset;
    std::span<const std::byte> bytes;
  };

  Archive() = default;  // for writing
  Archive(std::string index, std::shared_ptr<const std::byte> data, int64_t data_size);

  bool is_reading() const { return is_reading_; }
  const std::string& index() const { return index_; }
  // They point into the objects that were written.
  const std::vector<Block>& blocks() const { return blocks_; }
  int64_t data_size() const { return data_size_; }

  template <class... Fields>
  void operator()(Fields&... fields) {
    (field(fields), ...);
  }

  // Writes the count of what follows, or returns the one that was written.
  int64_t count(size_t written);
  // Writes the bytes, or returns those that were written, which must not be changed.
  Buffer elements(const void* written, int64_t size);

  // Null, or the address of a function or a constant of this library.
  template <class T>
  void address(T*& pointer) {
    const auto origin = reinterpret_cast<intptr_t>(&anchor);
    intptr_t distance = pointer != nullptr ? reinterpret_cast<intptr_t>(pointer) - origin : 0;
    field(distance);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (is_reading_) pointer = distance != 0 ? reinterpret_cast<T*>(origin + distance) : nullptr;
  }

 private:
  static void anchor();
  void bytes(void* data, int64_t size);

  template <class T>
  void field(T& value) {
    if constexpr (requires { value.transfer(*this); }) {
      value.transfer(*this);
    } else if constexpr (requires { typename T::mapped_type; }) {
      std::vector<std::pair<typename T::key_type, typename T::mapped_type>> entries(value.begin(),
                                                                                    value.end());
      field(entries);
      if (is_reading_)
        value = T(std::move_iterator(entries.begin()), std::move_iterator(entries.end()));
    } else if constexpr (requires { value.resize(0); }) {
      value.resize(count(value.size()));
      if constexpr (std::is_arithmetic_v<typename T::value_type>) {
        bytes(value.data(), value.size() * sizeof(value[0]));
      } else {
        for (auto& item : value) field(item);
      }
    } else if constexpr (requires { typename T::element_type; }) {
      Archivable::Blank blank = value ? value->blank() : nullptr;
      address(blank);
      if (is_reading_ && blank != nullptr)
        value.reset(static_cast<typename T::element_type*>(blank()));
      if (value) value->transfer(*this);
    } else {
      static_assert(std::is_trivially_copyable_v<T> && !std::is_pointer_v<T>,
                    "it needs a transfer()");
      bytes(&value, sizeof(T));
    }
  }

  template <class T>
  void field(Array<T>& array) {
    int64_t size = array.data() != nullptr ? array.size() : -1;
    field(size);
    if (size < 0) return;
    Buffer stored = elements(array.data(), checked_mul(size, sizeof(T)));
    if (is_reading_) array = Array<T>(std::move(stored));
  }

  template <class T>
  void field(std::optional<T>& optional) {
    if (count(optional ? 1 : 0) == 0) return;
    field(is_reading_ ? optional.emplace() : optional.value());
  }

  template <class First, class Second>
  void field(std::pair<First, Second>& pair) {
    (*this)(pair.first, pair.second);
  }

  template <class... Choices>
  void field(std::variant<Choices...>& variant) {
    auto chosen = static_cast<uint8_t>(variant.index());
    field(chosen);
    int position = 0;
    ((position++ == chosen
          ? field(is_reading_ ? variant.template emplace<Choices>() : std::get<Choices>(variant))
          : void()),
     ...);
  }

  bool is_reading_ = false;
  std::string index_;
  size_t position_ = 0;
  std::shared_ptr<const std::byte> data_;
  int64_t data_size_ = 0;
  std::vector<Block> blocks_;
  std::map<std::pair<const void*, int64_t>, int64_t> offsets_;  // Shared arrays stay so.
};

// What must be kept beside a std::any to archive it.
using AnyTransfer = void (*)(Archive& archive, std::any& any);

template <class T>
void transfer_any(Archive& archive, std::any& any) {
  archive(archive.is_reading() ? any.emplace<T>() : std::any_cast<T&>(any));
}

}  // namespace sard

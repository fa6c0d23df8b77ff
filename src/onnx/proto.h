// A protobuf message that can be edited without a schema.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/function_ref.h"

namespace sard::onnx {

// Fields stay encoded until they are asked for, so those that nobody knows survive bit for bit, and
// weights are never copied. Bytes that are not protobuf throw kInvalidModel.
class Proto {
 public:
  Proto() = default;
  // The bytes must outlive this message and all that is taken from it, unless `owner` holds them.
  explicit Proto(std::string_view bytes, const std::shared_ptr<const std::string>& owner = {});
  static Proto owning(std::string bytes);

  bool has(uint32_t field) const;
  bool has_only(std::initializer_list<uint32_t> fields) const;

  // Of a field that is repeated, the last entry; of a missing one, nothing or zero.
  std::string_view text(uint32_t field) const;
  int64_t integer(uint32_t field) const;
  Proto message(uint32_t field) const;

  std::vector<std::string> texts(uint32_t field) const;
  std::vector<int64_t> integers(uint32_t field) const;
  std::vector<Proto> messages(uint32_t field) const;

  void erase(uint32_t field);
  std::vector<std::string> take_texts(uint32_t field);
  std::vector<Proto> take_messages(uint32_t field);

  void add(uint32_t field, std::string_view text);
  void add(uint32_t field, int64_t integer);
  void add(uint32_t field, Proto message);
  template <class T>
  void add_all(uint32_t field, const std::vector<T>& entries) {
    for (const T& entry : entries) add(field, entry);
  }
  template <class T>
  void set(uint32_t field, const T& entry) {
    erase(field);
    add(field, entry);
  }
  void edit_messages(uint32_t field, FunctionRef<void(Proto&)> edit);

  int64_t size() const;  // encoded
  // Hands over the encoding in pieces, with the fields in the order of their numbers.
  void write(FunctionRef<void(std::string_view)> sink) const;
  std::string encoded() const;

 private:
  // Neighbouring entries of one field, with their keys; or a key and a length, and then `nested`.
  struct Run {
    uint32_t field;
    std::string_view bytes;
    std::shared_ptr<const std::string> owner;
    std::shared_ptr<const Proto> nested;
    int64_t nested_size = 0;
  };

  Run& add_run(uint32_t field, std::string bytes);

  std::vector<Run> runs_;
};

}  // namespace sard::onnx

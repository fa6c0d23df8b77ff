// Reading protobuf's wire format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/function_ref.h"

namespace sard::onnx {

// Walks the fields of one message. After `next`, take the value with one of the getters, or `skip`
// it. Bytes that are not protobuf throw protozero's exceptions: see `parse_protobuf`.
class Message {
 public:
  explicit Message(std::string_view bytes) : reader_(bytes.data(), bytes.size()) {}

  bool next() { return reader_.next(); }
  // Moves to the next field of this number.
  bool next(uint32_t field) { return reader_.next(field); }
  uint32_t field() const { return reader_.tag(); }
  bool holds_bytes() const { return has(protozero::pbf_wire_type::length_delimited); }
  void skip() { reader_.skip(); }
  // What has not been taken yet.
  std::string_view rest() const { return {reader_.data().data(), reader_.data().size()}; }

  // A string or a nested message.
  std::string_view bytes() {
    require(protozero::pbf_wire_type::length_delimited);
    const protozero::data_view view = reader_.get_view();
    return {view.data(), view.size()};
  }
  int64_t integer() {
    require(protozero::pbf_wire_type::varint);
    return reader_.get_int64();
  }
  float real() {
    require(protozero::pbf_wire_type::fixed32);
    return reader_.get_float();
  }

  // The encoded numbers of one entry of a repeated field, packed or not.
  std::string_view numbers(protozero::pbf_wire_type encoding);

  // These take this entry of a repeated field, and those that follow it directly.
  void append_to(std::vector<int64_t>& list);
  void append_to(std::vector<float>& list);
  void append_to(std::vector<std::string>& list);

 private:
  bool has(protozero::pbf_wire_type type) const { return reader_.wire_type() == type; }
  void require(protozero::pbf_wire_type type) const {
    if (!has(type)) throw protozero::unknown_pbf_wire_type_exception{};
  }
  // Whether another entry with this one's number and encoding comes next. If so, moves to it.
  bool next_entry();

  protozero::pbf_reader reader_;
};

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

int64_t count_varints(std::string_view bytes);

// A StringStringEntryProto.
std::pair<std::string_view, std::string_view> read_entry(std::string_view bytes);

enum class ParseResult { kParsed, kTruncated, kMalformed };

// Runs `parse`, and tells what was wrong with the encoding, if anything.
ParseResult parse_protobuf(FunctionRef<void()> parse);

}  // namespace sard::onnx

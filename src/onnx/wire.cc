#include "onnx/wire.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "onnx/fields.h"

namespace sard::onnx {

static_assert(std::endian::native == std::endian::little, "numbers are copied as they are stored");

std::string_view Message::numbers(protozero::pbf_wire_type encoding) {
  if (holds_bytes()) return bytes();
  require(encoding);
  const char* begin = rest().data();
  skip();
  return {begin, rest().data()};
}

bool Message::next_entry() {
  // Every repeated field that can be long has a number below 16, and so a key of one byte.
  const std::string_view ahead = rest();
  const uint32_t key = reader_.tag_and_type();
  return key < 0x80 && !ahead.empty() && static_cast<uint8_t>(ahead[0]) == key && next();
}

// Tree ensembles hold millions of entries, so each list is given its room at once.

void Message::append_to(std::vector<int64_t>& list) {
  if (holds_bytes()) {
    const std::string_view packed = bytes();
    if (list.empty()) list.reserve(count_varints(packed));
    const char* end = packed.data() + packed.size();
    for (const char* at = packed.data(); at != end;) {
      list.push_back(static_cast<int64_t>(protozero::decode_varint(&at, end)));
    }
    return;
  }
  if (list.empty()) list.reserve(count_varints(rest()) / 2 + 1);
  Message local = *this;  // so that the position stays in a register
  do {
    list.push_back(local.integer());
  } while (local.next_entry());
  *this = local;
}

void Message::append_to(std::vector<float>& list) {
  if (holds_bytes()) {
    const std::string_view packed = bytes();
    if (packed.size() % sizeof(float) != 0) throw protozero::invalid_length_exception{};
    if (packed.empty()) return;
    const size_t before = list.size();
    list.resize(before + packed.size() / sizeof(float));
    std::memcpy(&list[before], packed.data(), packed.size());
    return;
  }
  if (list.empty()) list.reserve(rest().size() / (1 + sizeof(float)) + 1);
  Message local = *this;
  do {
    list.push_back(local.real());
  } while (local.next_entry());
  *this = local;
}

void Message::append_to(std::vector<std::string>& list) {
  if (list.empty()) {
    Message counter = *this;
    size_t count = 0;
    do {
      counter.skip();
      ++count;
    } while (counter.next_entry());
    list.reserve(count);
  }
  do {
    list.emplace_back(bytes());
  } while (next_entry());
}

int64_t count_varints(std::string_view bytes) {
  return std::ranges::count_if(bytes, [](char byte) { return static_cast<uint8_t>(byte) < 0x80; });
}

std::pair<std::string_view, std::string_view> read_entry(std::string_view bytes) {
  std::pair<std::string_view, std::string_view> entry;
  for (Message message(bytes); message.next();) {
    switch (message.field()) {
      case EntryField::kKey: entry.first = message.bytes(); break;
      case EntryField::kValue: entry.second = message.bytes(); break;
      default: message.skip();
    }
  }
  return entry;
}

ParseResult parse_protobuf(FunctionRef<void()> parse) {
  try {
    parse();
  } catch (const protozero::end_of_buffer_exception&) {
    return ParseResult::kTruncated;
  } catch (const protozero::exception&) {
    return ParseResult::kMalformed;
  }
  return ParseResult::kParsed;
}

}  // namespace sard::onnx

#include "onnx/message_file.h"

#include <algorithm>
#include <cstring>

#include "onnx/fields.h"
#include "onnx/wire.h"

namespace sard::onnx {
namespace {

// Below this, a system call costs more than it saves.
constexpr size_t kLargePart = 32768;
constexpr int64_t kLeastReadAhead = 4096;
constexpr size_t kLongestKeyAndNumber = 20;
constexpr int kDeepestWalk = 100;

MessageKind kind_of_field(MessageKind outer, uint32_t field) {
  using enum MessageKind;
  struct Nesting {
    MessageKind outer;
    uint32_t field;
    MessageKind inner;
  };
  static constexpr Nesting kNestings[] = {
      {kModel, ModelField::kGraph, kGraph},           {kModel, ModelField::kFunctions, kFunction},
      {kFunction, FunctionField::kNode, kNode},       {kGraph, GraphField::kNode, kNode},
      {kGraph, GraphField::kInitializer, kTensor},    {kNode, NodeField::kAttribute, kAttribute},
      {kAttribute, AttributeField::kTensor, kTensor}, {kAttribute, AttributeField::kGraph, kGraph}};
  for (const Nesting& nesting : kNestings) {
    if (nesting.outer == outer && nesting.field == field) return nesting.inner;
  }
  return kOpaque;
}

bool holds_plain_elements(MessageKind kind, uint32_t field) {
  return kind == MessageKind::kTensor &&
         (field == TensorField::kRawData || field == TensorField::kFloatData ||
          field == TensorField::kDoubleData);
}

// A tree ensemble's lists have a field for each of their millions of entries.
bool starts_list(MessageKind kind, uint32_t field) {
  return kind == MessageKind::kAttribute &&
         (field == AttributeField::kFloats || field == AttributeField::kInts ||
          field == AttributeField::kStrings);
}

}  // namespace

MessageFile::MessageFile(const std::filesystem::path& path, MessageKind kind)
    : file_(path), image_(nullptr, Unmap{file_.size()}) {
  if (file_.size() == 0) return;
  image_.reset(static_cast<char*>(os::map_pages(file_.size())));
  SARD_REQUIRE(image_, ErrorCode::kOutOfMemory, "out of memory: the system refused {} bytes",
               file_.size());
  os::avoid_huge_pages(image_.get(), file_.size());
  // The parser stops where this walk does, so the rest of a file of another format stays unread.
  parse_protobuf([&] { load_fields(bytes(), kind, 0); });
  file_.require_unchanged();
}

void MessageFile::load(std::string_view part) {
  const int64_t part_start = part.data() - image_.get();
  const int64_t part_end = part_start + std::ssize(part);
  if (part_end <= loaded_end_) return;
  const bool follows_hole = part_start > loaded_end_;
  read_ahead_ = std::clamp(follows_hole ? 0 : 2 * read_ahead_, kLeastReadAhead, os::kHugePageBytes);
  const int64_t start = std::max(part_start, loaded_end_);
  int64_t end = std::max(part_end, start + read_ahead_);
  // A long stretch is read in whole huge pages, which spares it most of its page faults.
  if (end - start >= os::kHugePageBytes)
    end += static_cast<int64_t>(-(reinterpret_cast<uintptr_t>(image_.get()) + end) %
                                os::kHugePageBytes);
  loaded_end_ = std::min(end, file_.size());
  charge_.add(loaded_end_ - start);
  os::prefer_huge_pages(image_.get() + start, loaded_end_ - start);
  file_.read(start, loaded_end_ - start, image_.get() + start);
}

void MessageFile::load_message(std::string_view bytes, MessageKind kind, int depth) {
  if (bytes.size() < kLargePart || depth > kDeepestWalk) return load(bytes);
  // The parser may pass over this message, and must then find what follows it.
  if (parse_protobuf([&] { load_fields(bytes, kind, depth); }) != ParseResult::kParsed) load(bytes);
}

void MessageFile::load_fields(std::string_view bytes, MessageKind kind, int depth) {
  if (kind == MessageKind::kOpaque) return load(bytes);
  for (Message message(bytes);;) {
    const std::string_view rest = message.rest();
    load(rest.substr(0, kLongestKeyAndNumber));
    if (!message.next()) return;
    const uint32_t field = message.field();
    if (starts_list(kind, field)) return load(rest);
    if (!message.holds_bytes()) {
      message.skip();
      continue;
    }
    const std::string_view part = message.bytes();
    if (part.size() < kLargePart || !holds_plain_elements(kind, field))
      load_message(part, kind_of_field(kind, field), depth + 1);
  }
}

void MessageFile::copy(std::string_view part, void* to) const {
  if (part.size() < kLargePart) {
    std::memcpy(to, part.data(), part.size());
  } else {
    file_.read(part.data() - image_.get(), std::ssize(part), to);
  }
}

void MessageFile::discard(std::string_view part) const {
  if (part.size() >= kLargePart)
    os::discard_pages(image_.get() + (part.data() - image_.get()), std::ssize(part));
}

}  // namespace sard::onnx

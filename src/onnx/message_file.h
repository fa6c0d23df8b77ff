// A file that holds one protobuf message, in memory for the parsers.
#pragma once

#include <string_view>

#include "base/charges.h"
#include "onnx/input_file.h"

namespace sard::onnx {

// The messages in which a tensor can lie. Of kOpaque, nothing is known.
enum class MessageKind { kOpaque, kModel, kFunction, kGraph, kNode, kAttribute, kTensor };

// A private copy of the file, without the raw and float elements of its large tensors. Those are
// holes that take no memory, and `copy` reads them straight to where they are needed.
class MessageFile {
 public:
  MessageFile(const std::filesystem::path& path, MessageKind kind);
  MessageFile(const MessageFile&) = delete;
  MessageFile& operator=(const MessageFile&) = delete;

  const InputFile& file() const { return file_; }
  std::string_view bytes() const { return {image_.get(), static_cast<size_t>(file_.size())}; }

  // Copies a part of `bytes`, which may be a hole.
  void copy(std::string_view part, void* to) const;
  // Frees a part of `bytes` that will not be read again.
  void discard(std::string_view part) const;

 private:
  struct Unmap {
    int64_t bytes;
    void operator()(char* image) const { os::unmap_pages(image, bytes); }
  };

  void load(std::string_view part);
  void load_message(std::string_view bytes, MessageKind kind, int depth);
  void load_fields(std::string_view bytes, MessageKind kind, int depth);

  InputFile file_;
  std::unique_ptr<char, Unmap> image_;
  int64_t loaded_end_ = 0;  // All before it is loaded, or is a hole.
  int64_t read_ahead_ = 0;
  MemoryCharge charge_;
};

}  // namespace sard::onnx

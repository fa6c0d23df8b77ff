// Files that are being written.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace sard::onnx {

// Writes to a temporary file beside the path, so that the path never holds a partial result.
class OutputFile {
 public:
  explicit OutputFile(const std::filesystem::path& path);
  ~OutputFile();  // Removes the temporary file, unless it was committed.
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  int64_t size() const { return size_; }
  void append(std::string_view bytes);
  // Puts the file in its place.
  void commit();

 private:
  std::filesystem::path path_;
  std::filesystem::path temporary_;
  int descriptor_ = -1;
  int64_t size_ = 0;
};

}  // namespace sard::onnx

// Files that are being read.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace sard::onnx {

class InputFile {
 public:
  // Throws kFile unless the path leads to a regular file that can be read.
  explicit InputFile(const std::filesystem::path& path);
  ~InputFile();
  InputFile(const InputFile&) = delete;
  InputFile& operator=(const InputFile&) = delete;

  int64_t size() const { return size_; }
  void read(int64_t offset, int64_t count, void* to) const;

  // The whole file, mapped for as long as this object lives.
  std::string_view map();
  // Copies a part of the mapping. A large one is read instead, which never makes it resident.
  void copy(std::string_view part, void* to) const;
  // Gives back the memory behind a part of the mapping, which stays readable.
  void release(std::string_view part) const;

 private:
  std::filesystem::path path_;
  int descriptor_;
  int64_t size_ = 0;
  char* mapping_ = nullptr;
};

// Throws kFile, with the system's words for `errno`. The action is a verb: "open", "write".
[[noreturn]] void fail_file(std::string_view action, const std::filesystem::path& path, int error);

}  // namespace sard::onnx

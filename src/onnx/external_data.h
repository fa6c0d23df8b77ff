// Weights that lie in files beside the model.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "onnx/input_file.h"

namespace sard::onnx {

// Where a tensor says that its bytes are.
struct ExternalRange {
  std::string_view location;
  int64_t offset = 0;
  std::optional<int64_t> length;

  // Takes one of the tensor's `external_data` entries.
  void set(std::string_view key, std::string_view value);
};

// Opens the files that a model names, and none outside its folder.
class ExternalData {
 public:
  ExternalData() = default;  // refuses every file
  // `model` is the model's own path, or empty if it was given as bytes.
  ExternalData(std::filesystem::path folder, std::filesystem::path model)
      : folder_(std::move(folder)), model_(std::move(model)) {}

  // The real path of a location, if the model may read it.
  std::filesystem::path resolve(std::string_view location) const;
  // The file, which is checked to have `bytes` bytes in the range. Valid until the next call.
  const InputFile& open(const ExternalRange& range, int64_t bytes);
  // The real path of each location that was opened.
  std::map<std::string, std::string> opened() const;

  // Throws kFile if the files that were opened may belong to different versions of the model: if
  // one of them, or the model's own, has been written or replaced since this object was made.
  void require_unchanged(const InputFile* model) const;

 private:
  struct Opened {
    std::filesystem::path real_path;
    os::FileStatus status;
  };

  std::filesystem::path folder_;
  std::filesystem::path model_;
  // Only one file is kept open, since a model may have thousands.
  std::optional<InputFile> file_;
  std::string location_;
  std::map<std::string, Opened> opened_;  // by location
  std::chrono::system_clock::time_point started_ = std::chrono::system_clock::now();
};

}  // namespace sard::onnx

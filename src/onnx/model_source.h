// Where a model is read from.
#pragma once

#include "onnx/model_reader.h"

namespace sard::onnx {

struct ModelSource {
  Model read() const {
    return path ? read_model(*path, replacements)
                : read_model(bytes, data_folder, {}, replacements);
  }

  std::optional<std::filesystem::path> path;  // Without one, there are bytes.
  std::span<const std::byte> bytes;
  std::filesystem::path data_folder;
  Replacements replacements;
};

}  // namespace sard::onnx

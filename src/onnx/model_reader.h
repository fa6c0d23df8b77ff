// Reads `.onnx` files.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "ir/model.h"

namespace sard::onnx {

// What stands for one of the main graph's initializers.
struct Replacement {
  Tensor tensor;
  bool must_exist = false;
};
using Replacements = std::map<std::string, Replacement, std::less<>>;

// The result owns all its data, and every name in it is resolved; operators are not looked up.
// External data is read from the model's folder.
Model read_model(const std::filesystem::path& path, const Replacements& replacements = {});

// With an empty `data_folder`, a model that has external data is refused. `origin` is the file
// that the bytes were made from, if any: the data may be a link into that file's real folder.
Model read_model(std::span<const std::byte> bytes, const std::filesystem::path& data_folder,
                 const std::filesystem::path& origin = {}, const Replacements& replacements = {});

}  // namespace sard::onnx

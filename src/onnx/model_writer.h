// Writes `.onnx` files.
#pragma once

#include <filesystem>

#include "ir/model.h"

namespace sard::onnx {

// The graph must be analysed, and have its functions inlined. Each domain is imported at the
// opset that most of its nodes have. Weights that protobuf has no room for go to
// a second file, whose name adds ".data". Each file appears whole or not at all.
void write_model(const Model& model, const std::filesystem::path& path);

}  // namespace sard::onnx

// Values in `.pb` files: TensorProto, SequenceProto, MapProto and OptionalProto.
#pragma once

#include <filesystem>
#include <string_view>

#include "tensor/value.h"

namespace sard::onnx {

// A file does not say which of the four messages it holds, so `type` must: only its containers
// count, and an undefined type stands for a tensor. The elements are of the type in the file.
Value read_value(const std::filesystem::path& path, const Type& type);

// `type` tells an optional from what it holds, and gives an empty container's item kind. The file
// appears whole or not at all.
void write_value(const std::filesystem::path& path, const Value& value, const Type& type,
                 std::string_view name);

}  // namespace sard::onnx

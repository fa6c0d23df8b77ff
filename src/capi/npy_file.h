// Tensors in NumPy's `.npy` format.
#pragma once

#include <filesystem>

#include "tensor/value.h"

namespace sard::capi {

// Either byte order and either memory order. Pickled objects are refused.
Tensor read_npy(const std::filesystem::path& path);
Tensor parse_npy(std::string_view bytes);

// The value must be a tensor of a type that NumPy itself has.
void write_npy(const std::filesystem::path& path, const Value& value);

}  // namespace sard::capi

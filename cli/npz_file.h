// NumPy's `.npz` files: zip archives of `.npy` files.
#pragma once

#include "command.h"

namespace sard::cli {

// The arrays with their names, in the archive's order.
std::vector<std::pair<std::string, Value>> read_npz(const std::filesystem::path& path);

}  // namespace sard::cli

// sard tune
#pragma once

#include "session/session.h"

namespace sard::toolbox {

// Runs the model with each candidate of each of its GPU kernels, for about `seconds` in all, and
// adds the winners to the tuning in the cache folder. `announce` gets the number of each trial.
std::string tune(const std::filesystem::path& path, SessionOptions options,
                 std::span<const Value* const> inputs, double seconds,
                 FunctionRef<void(size_t)> announce);

}  // namespace sard::toolbox

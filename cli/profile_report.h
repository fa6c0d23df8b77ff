// Where a model's time goes.
#pragma once

#include "command.h"

namespace sard::cli {

// Sums a trace of `runs` runs by node and by operator, slowest first.
Json summarize_profile(const std::string& trace, int64_t runs, int threads);

void print_profile(const Json& profile);

}  // namespace sard::cli

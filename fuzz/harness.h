// Loads and runs a model as a careful host does: within limits, and expecting errors.
#pragma once

#include <sard/sard.hpp>

namespace sard::fuzz {

struct Outcome {
  SardStatus status = SARD_OK;
  std::string message;
  std::vector<Value> results;
};

// Inputs without a default are zeros. It runs twice, as the second run reuses the first one's plan.
Outcome load_and_run(std::span<const uint8_t> model, SardOptimization level,
                     SardPrecision precision = SARD_PRECISION_FP32, int threads = 1);

// Any error is in order, except one that Sard itself calls a bug.
void accept_error(const Error& error);

[[noreturn]] void report_finding(const std::string& what);

}  // namespace sard::fuzz

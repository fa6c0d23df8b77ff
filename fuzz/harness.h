// Loads and runs a model as a careful host does: within limits, and expecting errors.
#pragma once

#include <sard/sard.hpp>

namespace sard::fuzz {

struct Settings {
  SardOptimization level = SARD_OPTIMIZE_ALL;
  SardPrecision precision = SARD_PRECISION_FP32;
  int threads = 1;
  std::filesystem::path file;  // If set, it holds the model, which is then loaded from there.
};

struct Outcome {
  SardStatus status = SARD_OK;
  std::string message;
  std::vector<Value> results;
};

inline std::span<const uint8_t> bytes_of(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

// Inputs without a default are zeros. It runs twice, as the second run reuses the first one's plan.
Outcome load_and_run(std::span<const uint8_t> model, const Settings& settings);

// The value of an environment variable that run_fuzzers.py sets.
std::filesystem::path path_from_environment(const char* name);

// Any error is in order, except one that Sard itself calls a bug.
void accept_error(const Error& error);

[[noreturn]] void report_finding(const std::string& what);

}  // namespace sard::fuzz

#include "harness.h"

#include <cstdio>
#include <cstdlib>

// The sanitizer's runtime calls this, by this name.
extern "C" [[gnu::visibility("default")]] const char* __ubsan_default_options() {  // NOLINT
  return "halt_on_error=1:print_stacktrace=1";
}

namespace sard::fuzz {
namespace {

constexpr int64_t kMemoryLimit = int64_t{8} << 20;
constexpr double kTimeoutSeconds = 0.1;

Value input_for(const Port& port) {
  constexpr int64_t kFreeSize = 2;
  constexpr double kMaxElements = 1e5;
  if (port.has_default || port.kind != SARD_TENSOR) return {};
  std::vector<int64_t> dims;
  double elements = 1;
  for (const Dimension& dim : port.shape.value_or(std::vector<Dimension>())) {
    elements *= static_cast<double>(dims.emplace_back(dim.size < 0 ? kFreeSize : dim.size));
  }
  return elements <= kMaxElements ? Value::zeros(port.element_type, dims) : Value();
}

}  // namespace

Outcome load_and_run(std::span<const uint8_t> model, SardOptimization level,
                     SardPrecision precision) {
  try {
    Options options;
    options.set_threads(1).set_memory_limit(kMemoryLimit);
    options.set_optimization(level).set_precision(precision);
    const Session session(std::as_bytes(model), options);
    std::vector<Value> inputs;
    for (const Port& port : session.inputs()) inputs.push_back(input_for(port));
    RunOptions limits;
    limits.set_timeout(kTimeoutSeconds);
    session.run(inputs, &limits);
    return {.results = session.run(inputs, &limits)};
  } catch (const Error& error) {
    accept_error(error);
    return {error.status(), error.what()};
  }
}

void accept_error(const Error& error) {
  if (error.status() == SARD_INTERNAL_ERROR) report_finding(error.what());
}

void report_finding(const std::string& what) {
  std::fprintf(stderr, "ERROR: finding: %s\n", what.c_str());
  std::abort();
}

}  // namespace sard::fuzz

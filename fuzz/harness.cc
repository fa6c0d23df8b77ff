#include "harness.h"

#include <cstdio>
#include <cstdlib>

// The sanitizers' runtime calls these, by these names.
extern "C" [[gnu::visibility("default")]] const char* __asan_default_options() {  // NOLINT
  return "malloc_context_size=4:quarantine_size_mb=32";  // Larger ones cost most of the time.
}

extern "C" [[gnu::visibility("default")]] const char* __ubsan_default_options() {  // NOLINT
  return "halt_on_error=1:print_stacktrace=1";
}

namespace sard::fuzz {
namespace {

constexpr double kTimeoutSeconds = 0.1;

// Small, to keep the runs short. Each regular expression counts as 8 MB, though.
int64_t memory_limit_for(std::span<const uint8_t> model) {
  const std::string_view bytes(reinterpret_cast<const char*>(model.data()), model.size());
  const bool has_patterns =
      bytes.find("Regex") != std::string::npos || bytes.find("Tokenizer") != std::string::npos;
  return int64_t{has_patterns ? 40 : 8} << 20;
}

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

Outcome load_and_run(std::span<const uint8_t> model, const Settings& settings) {
  try {
    Options options;
    options.set_threads(settings.threads).set_memory_limit(memory_limit_for(model));
    options.set_optimization(settings.level).set_precision(settings.precision);
    const Session session = settings.file.empty() ? Session(std::as_bytes(model), options)
                                                  : Session(settings.file, options);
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

std::filesystem::path path_from_environment(const char* name) {
  const char* path = std::getenv(name);
  if (path == nullptr) report_finding(std::string(name) + " is not set");
  return path;
}

void accept_error(const Error& error) {
  if (error.status() == SARD_INTERNAL_ERROR) report_finding(error.what());
}

void report_finding(const std::string& what) {
  std::fprintf(stderr, "ERROR: finding: %s\n", what.c_str());
  std::abort();
}

}  // namespace sard::fuzz

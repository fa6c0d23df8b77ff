// What runs as written must also run optimized, and give the same results.
#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "harness.h"
#include "loose_results.h"
#include "model_mutator.h"

namespace sard::fuzz {
namespace {

struct Difference : std::runtime_error {
  using runtime_error::runtime_error;
};

// With these, a rounding can change a result by any amount, so only types and shapes are compared.
constexpr std::string_view kJumpyWords[] = {
    "Bernoulli", "Multinomial", "Dropout", "Quant",   "QLinear", "NBits",    "Cast",
    "Floor",     "Ceil",        "Round",   "Sign",    "Mod",     "Equal",    "Less",
    "Greater",   "ArgM",        "TopK",    "Hardmax", "Shrink",  "Threshold"};

bool values_must_agree(std::string_view model) {
  return std::ranges::none_of(
      kJumpyWords, [&](std::string_view word) { return model.find(word) != std::string::npos; });
}

template <class T>
void compare_floats(std::span<const T> written, std::span<const T> optimized) {
  constexpr T kLargest = 1e4;
  constexpr T kTolerance = 0.02F;
  T scale = 1;
  for (const T value : written) {
    if (!(std::abs(value) < kLargest)) return;  // A division by zero, or the like, is behind it.
    scale = std::max(scale, std::abs(value));
  }
  for (size_t at = 0; at < written.size(); ++at) {
    if (std::abs(written[at] - optimized[at]) <= kTolerance * scale) continue;
    throw Difference("element " + std::to_string(at) + " is " + std::to_string(optimized[at]) +
                     ", but was " + std::to_string(written[at]));
  }
}

void compare(ValueRef written, ValueRef optimized, bool by_value) {
  if (written.kind() != optimized.kind() || written.item_count() != optimized.item_count()) {
    throw Difference("a result's kind or length has changed");
  }
  for (size_t at = 0; at < written.item_count(); ++at) {
    compare(written.item(at), optimized.item(at), by_value);
  }
  if (written.kind() != SARD_TENSOR) return;
  if (written.type() != optimized.type() || !std::ranges::equal(written.dims(), optimized.dims())) {
    throw Difference("a result's type or shape has changed");
  }
  if (!by_value || written.size() == 0) return;
  if (written.type() == SARD_FLOAT) {
    compare_floats(written.elements<const float>(), optimized.elements<const float>());
  } else if (written.type() == SARD_DOUBLE) {
    compare_floats(written.elements<const double>(), optimized.elements<const double>());
  } else if (written.type() == SARD_INT64 || written.type() == SARD_INT32) {
    if (!std::ranges::equal(written.bytes(), optimized.bytes()))
      throw Difference("integers differ");
  }
}

void compare(const Outcome& written, const Outcome& optimized, bool by_value) {
  if (optimized.status != SARD_OK) throw Difference("only when optimized: " + optimized.message);
  for (size_t at = 0; at < written.results.size(); ++at) {
    compare(written.results[at], optimized.results[at], by_value);
  }
}

bool met_a_limit(const Outcome& outcome) {
  return outcome.status == SARD_STOPPED || outcome.status == SARD_OUT_OF_MEMORY;
}

}  // namespace
}  // namespace sard::fuzz

using namespace sard::fuzz;

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  return mutate_model(data, size, max_size, seed, Numbers::kTame);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr int kLeaveOutOfCorpus = -1;
  const std::string model = with_random_seeds({reinterpret_cast<const char*>(data), size});
  const Outcome written = load_and_run(bytes_of(model), {.level = SARD_OPTIMIZE_NONE});
  if (written.status != SARD_OK) return kLeaveOutOfCorpus;
  const Outcome optimized = load_and_run(bytes_of(model), {.level = SARD_OPTIMIZE_ALL});
  if (met_a_limit(optimized)) return kLeaveOutOfCorpus;
  try {
    compare(written, optimized, values_must_agree(model));
  } catch (const Difference& difference) {
    if (!makes_an_empty_scan_output(model)) report_finding(difference.what());
  }
  return 0;
}

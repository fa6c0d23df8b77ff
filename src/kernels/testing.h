// Helpers for the kernels' tests.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <span>
#include <vector>

#include "base/cpu.h"

namespace sard::kernels {

// Runs the body on each instruction set that the CPU has.
template <class Body>
void for_each_isa(const Body& body) {
  const Isa original = active_isa();
  for (const Isa isa : supported_isas()) {
    SCOPED_TRACE(isa_name(isa));
    set_active_isa_for_testing(isa);
    body();
  }
  set_active_isa_for_testing(original);
}

inline std::vector<float> random_floats(int64_t count, uint32_t seed, float low = -1,
                                        float high = 1) {
  std::mt19937 generator(seed);
  std::uniform_real_distribution<float> distribution(low, high);
  std::vector<float> values(count);
  for (float& value : values) value = distribution(generator);
  return values;
}

// Each element is within `tolerance * (1 + |expected|)`, or both are the same infinity or NaN.
inline testing::AssertionResult all_close(std::span<const float> actual,
                                          std::span<const float> expected, float tolerance) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "sizes differ";
  for (size_t index = 0; index < actual.size(); ++index) {
    const float got = actual[index];
    const float want = expected[index];
    if (got == want || (std::isnan(got) && std::isnan(want))) continue;
    if (std::isfinite(want) && std::abs(got - want) <= tolerance * (1 + std::abs(want))) continue;
    return testing::AssertionFailure() << "element " << index << " is " << got << ", not " << want;
  }
  return testing::AssertionSuccess();
}

}  // namespace sard::kernels

// Checks a kernel that maps each float by itself against the same function in doubles.
#pragma once

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>

#include "kernels/testing.h"

namespace sard::kernels {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

// Special values, a dense sample of the usual range, and a thin one of every exponent.
inline std::vector<float> telling_floats() {
  std::vector<float> values = {0,   -0.0F,      kInfinity, -kInfinity, kNan,  0.5F,  -0.5F,
                               1,   -1,         1.5F,      2.5F,       -2.5F, 88.7F, 88.8F,
                               -87, 8388607.5F, -104,      3e38F,      -3e38F};
  for (const float bound : {1.0F, 12.0F, 100.0F}) {
    const std::vector<float> sample = random_floats(4001, 1, -bound, bound);
    values.insert(values.end(), sample.begin(), sample.end());
  }
  for (uint64_t bits = 1; bits < uint64_t{1} << 32; bits += 1000003) {
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  return values;
}

struct ErrorBound {
  double relative = 0;
  double absolute = 0;
};

using FloatMap = std::function<void(const float* input, float* output, int64_t count)>;

inline testing::AssertionResult follows(const FloatMap& kernel, const std::vector<float>& input,
                                        const std::vector<double>& expected, ErrorBound bound) {
  std::vector<float> output(input.size());
  kernel(input.data(), output.data(), std::ssize(input));
  for (size_t index = 0; index < input.size(); ++index) {
    const float got = output[index];
    const double want = expected[index];
    if (got == static_cast<float>(want) || (std::isnan(got) && std::isnan(want))) continue;
    if (std::isfinite(want) &&
        std::abs(got - want) <= bound.absolute + bound.relative * std::abs(want)) {
      continue;
    }
    return testing::AssertionFailure() << input[index] << " gives " << got << ", not " << want;
  }
  return testing::AssertionSuccess();
}

// In place and at any length, each element gets the same result, and the next one is left alone.
inline testing::AssertionResult ignores_position(const FloatMap& kernel) {
  const std::vector<float> input = random_floats(70, 2, -3, 3);
  std::vector<float> whole(input.size());
  kernel(input.data(), whole.data(), std::ssize(input));
  for (int64_t count = 0; count < 68; ++count) {
    std::vector<float> part = input;
    std::vector<float> expected = input;
    kernel(&part[1], &part[1], count);
    std::copy_n(&whole[1], count, &expected[1]);
    if (auto same = all_close(part, expected, 0); !same) return same << " at length " << count;
  }
  return testing::AssertionSuccess();
}

inline void check_map(const char* name, const FloatMap& kernel, double (*reference)(double),
                      ErrorBound bound = {}) {
  SCOPED_TRACE(name);
  static const std::vector<float> input = telling_floats();
  std::vector<double> expected(input.size());
  std::transform(input.begin(), input.end(), expected.begin(), reference);
  for_each_isa([&] {
    EXPECT_TRUE(follows(kernel, input, expected, bound));
    EXPECT_TRUE(ignores_position(kernel));
  });
}

}  // namespace sard::kernels

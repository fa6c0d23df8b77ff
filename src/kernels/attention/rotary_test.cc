#include "kernels/attention/rotary.h"

#include "kernels/testing.h"

namespace sard::kernels {
namespace {

TEST(Rotary, MatchesPlainLoop) {
  for (const int64_t pairs : {1, 7, 16, 37}) {
    const int64_t stride = 2 * pairs + 3;
    const std::vector<float> x = random_floats(3 * stride, 1);
    const std::vector<float> cosines = random_floats(2 * pairs, 2);
    const std::vector<float> sines = random_floats(3 * stride, 3);
    std::vector<float> expected(x.size());
    for (int64_t row = 0; row < 3; ++row) {
      for (int64_t pair = 0, at = row * stride; pair < pairs; ++pair, ++at) {
        expected[at] = x[at] * cosines[pair] - x[at + pairs] * sines[at];
        expected[at + pairs] = x[at + pairs] * cosines[pair + pairs] + x[at] * sines[at + pairs];
      }
    }
    for_each_isa([&] {
      std::vector<float> y(x.size());
      rotate_halves({{x.data(), stride},
                     {cosines.data(), 0},
                     {sines.data(), stride},
                     {y.data(), stride},
                     pairs,
                     pairs},
                    3);
      EXPECT_TRUE(all_close(y, expected, 1e-6F)) << pairs;
    });
  }
}

}  // namespace
}  // namespace sard::kernels

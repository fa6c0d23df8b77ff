#include "kernels/reduce/distances.h"

#include "kernels/testing.h"

namespace sard::kernels {
namespace {

void check_measure(int64_t rows, int64_t points, int64_t depth, std::optional<float> gamma) {
  // Far from the origin, where the shortcut through dot products would lose every digit.
  const std::vector<float> x = random_floats(rows * depth, 1, 999, 1001);
  const std::vector<float> y = random_floats(points * depth, 2, 999, 1001);
  const PointSet set(y.data(), points, depth);
  std::vector<float> results(rows * set.padded_count());
  set.measure(x.data(), rows, gamma, results.data());
  std::vector<float> alone(set.padded_count());
  for (int64_t row = 0; row < rows; ++row) {
    std::vector<float> expected;
    for (int64_t point = 0; point < points; ++point) {
      double sum = 0;
      for (int64_t axis = 0; axis < depth; ++axis) {
        sum += std::pow(double{x[row * depth + axis]} - y[point * depth + axis], 2);
      }
      expected.push_back(static_cast<float>(gamma ? std::exp(-*gamma * sum) : sum));
    }
    const std::span<const float> actual(&results[row * set.padded_count()], points);
    EXPECT_TRUE(all_close(actual, expected, 1e-6F));
    set.measure(x.data() + row * depth, 1, gamma, alone.data());
    EXPECT_TRUE(all_close(actual, {alone.data(), actual.size()}, 0));
  }
}

TEST(Distances, MatchPlainSums) {
  for_each_isa([] {
    for (const int64_t rows : {1, 4, 11}) {
      for (const int64_t points : {1, 32, 71}) {
        for (const int64_t depth : {0, 1, 13}) {
          check_measure(rows, points, depth, std::nullopt);
          check_measure(rows, points, depth, 0.25F);
        }
      }
    }
  });
}

TEST(Distances, DotProductsAreAdded) {
  for_each_isa([] {
    for (int64_t depth = 0; depth < 150; ++depth) {
      const std::vector<float> x = random_floats(3 * (depth + 1), 3);
      const std::vector<float> weights = random_floats(depth, 4);
      std::vector<double> totals(6, 10);
      add_dot_products(x.data(), depth + 1, 3, weights.data(), depth, totals.data(), 2);
      for (int64_t row = 0; row < 3; ++row) {
        const float* own = &x[row * (depth + 1)];
        EXPECT_NEAR(totals[2 * row], std::inner_product(own, own + depth, weights.data(), 10.0),
                    1e-5);
        EXPECT_EQ(totals[2 * row + 1], 10);
      }
    }
  });
}

}  // namespace
}  // namespace sard::kernels

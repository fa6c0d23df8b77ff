#include "kernels/reduce/normalize.h"

#include "kernels/elementwise/map_testing.h"

namespace sard::kernels {
namespace {

std::pair<double, double> plain_moments(std::span<const float> row, bool centered) {
  const auto count = static_cast<double>(row.size());
  double mean = 0;
  double variance = 0;
  for (const float x : row) mean += centered ? x / count : 0;
  for (const float x : row) variance += (x - mean) * (x - mean) / count;
  return {mean, variance};
}

void check_rows(int64_t rows, int64_t columns, bool centered, bool scaled, bool biased) {
  std::vector<float> x = random_floats(rows * columns + 1, 1, -1, 3);
  if (rows > 2) x[2 * columns - 1] = kNan;
  const std::vector<float> scale = random_floats(columns, 2);
  const std::vector<float> bias = random_floats(columns, 3);
  std::vector<float> expected = x;
  std::vector<float> expected_statistics(2 * rows);
  for (int64_t row = 0; row < rows; ++row) {
    const auto [mean, variance] = plain_moments(std::span(&x[row * columns], columns), centered);
    const double factor = 1 / std::sqrt(variance + 0.125);
    expected_statistics[row] = static_cast<float>(mean);
    expected_statistics[rows + row] = static_cast<float>(factor);
    for (int64_t column = 0; column < columns; ++column) {
      float& y = expected[row * columns + column];
      y = static_cast<float>((y - mean) * factor * (scaled ? scale[column] : 1) +
                             (biased ? bias[column] : 0));
    }
  }
  for_each_isa([&] {
    std::vector<float> y = x;
    std::vector<float> statistics(2 * rows);
    const RowNormalization normalization = {0.125F, scaled ? scale.data() : nullptr,
                                            biased ? bias.data() : nullptr, statistics.data(),
                                            &statistics[rows]};
    const auto kernel = centered ? layer_normalize_rows : rms_normalize_rows;
    kernel(normalization, y.data(), y.data(), rows, columns);
    EXPECT_TRUE(all_close(y, expected, 2e-6F)) << rows << " x " << columns;
    EXPECT_TRUE(all_close(statistics, expected_statistics, 2e-6F)) << rows << " x " << columns;
  });
}

TEST(Normalize, OddSizesInPlace) {
  for (const int64_t rows : {1, 4, 7}) {
    for (const int64_t columns : {1, 3, 16, 17, 47, 384, 1025, 4100}) {
      for (int form = 0; form < 8; ++form) {
        check_rows(rows, columns, (form & 1) != 0, (form & 2) != 0, (form & 4) != 0);
      }
    }
  }
}

TEST(Normalize, ALargeMeanDoesNotSwampTheVariance) {
  const std::vector<float> x = random_floats(5003, 4, 999, 1001);
  const std::pair<double, double> expected = plain_moments(x, true);
  for_each_isa([&] {
    const Moments found = moments(x.data(), std::ssize(x));
    EXPECT_NEAR(found.mean, expected.first, 1e-3);
    EXPECT_NEAR(found.variance, expected.second, 1e-5);
  });
}

}  // namespace
}  // namespace sard::kernels

#include "kernels/reduce/reduce.h"

#include "kernels/elementwise/map_testing.h"

namespace sard::kernels {
namespace {

float plain_fold(Fold fold, const float* x, int64_t count, int64_t stride) {
  double result = fold == Fold::kProduct ? 1 : 0;
  if (fold == Fold::kMinimum) result = kInfinity;
  if (fold == Fold::kMaximum) result = -kInfinity;
  for (int64_t index = 0; index < count; ++index) {
    const double value = x[index * stride];
    if (std::isnan(value)) return kNan;
    switch (fold) {
      case Fold::kSum: result += value; break;
      case Fold::kSumOfMagnitudes: result += std::abs(value); break;
      case Fold::kSumOfSquares: result += value * value; break;
      case Fold::kProduct: result *= value; break;
      case Fold::kMinimum: result = std::min(result, value); break;
      case Fold::kMaximum: result = std::max(result, value); break;
      case Fold::kLogSumExp: result += std::exp(value); break;
    }
  }
  return static_cast<float>(fold == Fold::kLogSumExp ? std::log(result) : result);
}

void check_folds(const std::vector<float>& x, int64_t rows, int64_t columns) {
  SCOPED_TRACE(testing::Message() << rows << " x " << columns);
  for (int number = 0; number <= static_cast<int>(Fold::kLogSumExp); ++number) {
    const auto fold = static_cast<Fold>(number);
    // The last column is left out, so that the stride is not the width.
    const int64_t width = std::max<int64_t>(columns - 1, 0);
    std::vector<float> of_rows(rows + 1, 7);
    std::vector<float> of_columns(width + 1, 7);
    for (int64_t row = 0; row < rows; ++row) {
      of_rows[row] = plain_fold(fold, x.data() + row * columns, columns, 1);
    }
    for (int64_t column = 0; column < width; ++column) {
      of_columns[column] = plain_fold(fold, x.data() + column, rows, columns);
    }
    for_each_isa([&] {
      std::vector<float> y(rows + 1, 7);
      fold_rows(fold, x.data(), y.data(), rows, columns);
      EXPECT_TRUE(all_close(y, of_rows, 1e-5F)) << "rows, fold " << number;
      y.assign(width + 1, 7);
      fold_columns(fold, x.data(), y.data(), rows, width, columns);
      EXPECT_TRUE(all_close(y, of_columns, 1e-5F)) << "columns, fold " << number;
    });
  }
}

TEST(Fold, OddSizes) {
  for (const int64_t rows : {0, 1, 3, 4, 19}) {
    for (const int64_t columns : {0, 1, 2, 7, 16, 17, 33, 64, 131, 1030}) {
      check_folds(random_floats(rows * columns + columns, 1, 0.9F, 1.1F), rows, columns);
    }
  }
  check_folds(random_floats(int64_t{2500} * 5, 2, 0.99F, 1.01F), 2500, 5);
  check_folds(random_floats(int64_t{9} * 37, 3, -2, 2), 9, 37);
}

TEST(Fold, SpecialValuesAnywhere) {
  for (const float special : {kNan, kInfinity, -kInfinity, 300.0F}) {
    std::vector<float> x = random_floats(int64_t{70} * 70, 4, -1.1F, -0.9F);
    for (int64_t index = 0; index < 70; ++index) x[index * 71] = special;
    check_folds(x, 70, 70);
  }
  check_folds(std::vector<float>(int64_t{5} * 21, -kInfinity), 5, 21);
}

TEST(Fold, LongSumsDoNotDrift) {
  const std::vector<float> x(3'000'000, 0.1F);
  for_each_isa([&] {
    float sum = 0;
    fold_rows(Fold::kSum, x.data(), &sum, 1, std::ssize(x));
    EXPECT_NEAR(sum, 300'000, 1);
  });
}

// Line `i` of a square holds what is sought at places `i / 2` and `i`.
TEST(Find, FirstAndLastPlaces) {
  for (const int64_t size : {1, 3, 8, 17, 50, 300}) {
    for (const float value : {0.0F, kNan}) {
      std::vector<float> by_rows(size * size, 1);
      std::vector<float> by_columns = by_rows;
      const std::vector<float> sought(size, value);
      std::vector<int64_t> firsts(size + 1, -7);
      std::vector<int64_t> lasts = firsts;
      for (int64_t line = 0; line < size; ++line) {
        firsts[line] = line / 2;
        lasts[line] = line;
        for (const int64_t place : {line / 2, line}) {
          by_rows[line * size + place] = by_columns[place * size + line] = value;
        }
      }
      for_each_isa([&] {
        for (const bool last : {false, true}) {
          std::vector<int64_t> places(size + 1, -7);
          find_in_rows(by_rows.data(), sought.data(), last, places.data(), size, size);
          EXPECT_EQ(places, last ? lasts : firsts);
          places.assign(size + 1, -7);
          find_in_columns(by_columns.data(), sought.data(), last, places.data(), size, size, size);
          EXPECT_EQ(places, last ? lasts : firsts);
        }
      });
    }
  }
}

}  // namespace
}  // namespace sard::kernels

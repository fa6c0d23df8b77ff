#include "kernels/reduce/softmax.h"

#include "kernels/elementwise/map_testing.h"

namespace sard::kernels {
namespace {

void plain_softmax(float* x, int64_t count, int64_t stride, bool logarithm) {
  double peak = -kInfinity;
  double total = 0;
  for (int64_t index = 0; index < count; ++index) peak = std::max<double>(peak, x[index * stride]);
  for (int64_t index = 0; index < count; ++index) total += std::exp(x[index * stride] - peak);
  for (int64_t index = 0; index < count; ++index) {
    const double result = x[index * stride] - peak - std::log(total);
    x[index * stride] = static_cast<float>(logarithm ? result : std::exp(result));
  }
}

// `x` has an element to spare, and its last column is not among those that are normalized.
void check_softmax(const std::vector<float>& x, int64_t rows, int64_t columns) {
  SCOPED_TRACE(testing::Message() << rows << " x " << columns);
  for (const bool logarithm : {false, true}) {
    std::vector<float> of_rows = x;
    std::vector<float> of_columns = x;
    for (int64_t row = 0; row < rows; ++row) {
      plain_softmax(&of_rows[row * columns], columns, 1, logarithm);
    }
    for (int64_t column = 0; column < columns - 1; ++column) {
      plain_softmax(&of_columns[column], rows, columns, logarithm);
    }
    for_each_isa([&] {
      std::vector<float> y = x;
      (logarithm ? log_softmax_rows : softmax_rows)(y.data(), y.data(), rows, columns);
      EXPECT_TRUE(all_close(y, of_rows, 1e-6F));
      y = x;
      const auto down_columns = logarithm ? log_softmax_columns : softmax_columns;
      down_columns(y.data(), y.data(), rows, columns - 1, columns);
      EXPECT_TRUE(all_close(y, of_columns, 1e-6F));
    });
  }
}

TEST(Softmax, OddSizesInPlace) {
  for (const int64_t rows : {1, 2, 9, 19}) {
    for (const int64_t columns : {1, 2, 7, 8, 16, 17, 33, 64, 131, 513, 4200}) {
      check_softmax(random_floats(rows * columns + 1, 1, -5, 5), rows, columns);
    }
  }
  check_softmax(random_floats(int64_t{300} * 3 + 1, 1, -5, 5), 300, 3);
}

TEST(Softmax, LargeAndSpecialValues) {
  for (const float special : {kNan, kInfinity, -kInfinity, -3e38F, 3e38F}) {
    std::vector<float> x = random_floats(int64_t{37} * 37 + 1, 2, 9990, 10000);
    for (int64_t index = 0; index < 37; ++index) x[index * 38] = special;
    check_softmax(x, 37, 37);
  }
  check_softmax(std::vector<float>(int64_t{3} * 5 + 1, -kInfinity), 3, 5);
}

TEST(Softmax, MaskedElementsAreExactlyZero) {
  for_each_isa([] {
    for (const int64_t columns : {5, 21}) {
      std::vector<float> x = {3, -10000, 3, -kInfinity, -86};
      std::vector<float> expected = {0.5F, 0, 0.5F};
      x.resize(columns, -1e9F);
      expected.resize(columns, 0);
      softmax_rows(x.data(), x.data(), 1, columns);
      EXPECT_EQ(x, expected);
    }
  });
}

}  // namespace
}  // namespace sard::kernels

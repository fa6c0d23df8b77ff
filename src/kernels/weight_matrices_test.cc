#include "kernels/weight_matrices.h"

#include "kernels/testing.h"

namespace sard::kernels {
namespace {

using Method = WeightMatrices::Method;

template <class Body>
void for_each_method(const Body& body) {
  for_each_isa([&] {
    body(Method::kPlain);
    body(Method::kDots);
  });
}

struct WeightProduct {
  int64_t rows, depth, columns;
  Activation activation;
  std::vector<float> a = random_floats(rows * depth, 1);
  std::vector<float> b = random_floats(depth * columns, 2);
  std::vector<float> bias;
  std::vector<float> addend;

  std::vector<float> compute(Method method, int threads = 1) const {
    const WeightMatrices weights(MatrixView::dense(b.data(), depth, columns), method);
    std::vector<float> c(rows * columns, NAN);
    const Epilogue epilogue = {bias.empty() ? nullptr : bias.data(),
                               addend.empty() ? nullptr : addend.data(), columns, activation};
    weights.multiply(0, a.data(), depth, rows, c.data(), columns, epilogue, Threads(threads));
    return c;
  }

  // The sum of `term` of each product.
  std::vector<float> plain_sums(double (*term)(double)) const {
    std::vector<float> c(rows * columns);
    for (int64_t at = 0; at < rows * columns; ++at) {
      double sum = 0;
      for (int64_t index = 0; index < depth; ++index)
        sum += term(double{a[at / columns * depth + index]} * b[index * columns + at % columns]);
      c[at] = static_cast<float>(sum);
    }
    return c;
  }

  std::vector<float> expected() const {
    std::vector<float> c = plain_sums([](double x) { return x; });
    for (size_t at = 0; at < addend.size(); ++at) c[at] += bias[at % columns] + addend[at];
    activate(activation, c.data(), c.data(), std::ssize(c));
    return c;
  }

  // Within a few roundings of the sum of the products' sizes, as a plain sum is.
  void expect_accuracy() const {
    const std::vector<float> sums = expected();
    const std::vector<float> sizes = plain_sums([](double x) { return std::abs(x); });
    for_each_method([&](Method method) {
      const std::vector<float> c = compute(method);
      for (size_t at = 0; at < c.size(); ++at)
        ASSERT_LE(std::abs(c[at] - sums[at]), 2e-6F * sizes[at]) << "element " << at;
    });
  }
};

TEST(WeightMatrices, MatchPlainSumsOnEveryTileShape) {
  constexpr std::array<Activation, 3> kActivations = {
      {{}, {Activation::Kind::kClamp, -0.5F, 1}, {Activation::Kind::kTanh}}};
  int variant = 0;
  for (int64_t rows = 0; rows <= 12; ++rows) {
    for (const int64_t depth : {1, 17, 48, 98}) {
      for (const int64_t columns : {3, 16, 32, 49, 131}) {
        WeightProduct product = {rows, depth, columns, kActivations[++variant % 3]};
        if (variant % 7 < 4) {
          product.bias = random_floats(columns, 3);
          product.addend = random_floats(rows * columns, 4);
        }
        const std::vector<float> expected = product.expected();
        for_each_method([&](Method method) {
          EXPECT_TRUE(all_close(product.compute(method), expected, 1e-5F))
              << rows << "x" << depth << "x" << columns;
        });
      }
    }
  }
}

TEST(WeightMatrices, BlocksAndThreadsKeepTheBits) {
  for (const auto& [rows, depth, columns] :
       {std::array<int64_t, 3>{463, 781, 95}, {17, 1600, 301}, {2, 600, 1203}, {301, 50, 70}}) {
    WeightProduct product = {rows, depth, columns, {Activation::Kind::kClamp, -3, 3}};
    product.bias = random_floats(columns, 3);
    product.addend = random_floats(rows * columns, 4);
    const std::vector<float> expected = product.expected();
    WeightProduct first_row = product;
    first_row.rows = 1;
    for_each_method([&](Method method) {
      const std::vector<float> result = product.compute(method);
      EXPECT_TRUE(all_close(result, expected, 1e-4F));
      for (const int threads : {2, 5}) EXPECT_EQ(product.compute(method, threads), result);
      const std::vector<float> one_row = first_row.compute(method);
      EXPECT_TRUE(std::equal(one_row.begin(), one_row.end(), result.begin()));
    });
  }
}

TEST(WeightMatrices, StayAccurateWhateverTheScales) {
  WeightProduct product = {13, 200, 96};
  const auto scale = [](int64_t index) {
    return std::pow(10.0F, static_cast<float>(index % 13 - 6));
  };
  for (int64_t at = 0; at < std::ssize(product.a); ++at) {
    const int64_t row = at / product.depth;
    product.a[at] *=
        row == 6 ? 0 : std::pow(scale(row), 3.5F) * std::sqrt(scale(at % product.depth));
  }
  for (int64_t at = 0; at < std::ssize(product.b); ++at) {
    const int64_t column = at % product.columns;
    product.b[at] *= column == 5 ? 0 : scale(column) / std::sqrt(scale(at / product.columns));
  }
  product.expect_accuracy();
}

TEST(WeightMatrices, StayAccurateOnPositiveNumbers) {
  WeightProduct product = {5, 1500, 64};
  product.a = random_floats(std::ssize(product.a), 1, 0, 1);
  product.expect_accuracy();
}

// Such as the filters of a mel spectrum, which leave out what is a million times larger.
TEST(WeightMatrices, StayAccurateWhereColumnsPassOverParts) {
  for (const int64_t band : {1, 9, 100}) {
    for (const float elsewhere : {0.0F, 1e-9F}) {
      WeightProduct product = {3, 200, 80};
      for (int64_t at = 0; at < std::ssize(product.a); ++at)
        product.a[at] *= at % product.depth < 100 ? 1e6F : 1;
      for (int64_t at = 0; at < std::ssize(product.b); ++at) {
        const bool inside = at / product.columns / band % 80 == at % product.columns % (200 / band);
        product.b[at] *= inside ? 1 : elsewhere;
      }
      product.expect_accuracy();
    }
  }
}

TEST(WeightMatrices, StayAccurateBesideAHugeRowThatMeetsZeros) {
  WeightProduct product = {4, 90, 64};
  for (int64_t row = 0; row < product.rows; ++row) product.a[row * product.depth + 7] = 0;
  for (int64_t column = 0; column < product.columns; ++column)
    product.b[7 * product.columns + column] *= 1e20F;
  product.expect_accuracy();
}

TEST(WeightMatrices, KeepInfinitiesAndNanInTheirRowsAndColumns) {
  WeightProduct product = {9, 60, 70};
  for (int64_t row = 0; row < 3; ++row) {
    product.a[row * product.depth + 6 + row] = INFINITY;
    product.a[(row + 4) * product.depth + row] = NAN;
  }
  std::fill_n(&product.a[8 * product.depth], product.depth, 0.0F);
  product.a[8 * product.depth + 2] = -INFINITY;
  for (const float weight : {0.0F, INFINITY, NAN}) {
    product.b[6 * product.columns + 40] = weight;
    for_each_method([&](Method method) {
      EXPECT_TRUE(all_close(product.compute(method), product.expected(), 1e-5F)) << weight;
    });
  }
}

}  // namespace
}  // namespace sard::kernels

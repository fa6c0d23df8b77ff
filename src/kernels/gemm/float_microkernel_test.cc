#include "kernels/gemm/arithmetics.h"
#include "kernels/gemm/gemm_testing.h"
#include "tensor/convert.h"

namespace sard::kernels {
namespace {

using Method = PackedMatrix (*)(const MatrixView&);

PackedMatrix prepack_by_choice(const MatrixView& matrix) { return prepack(matrix); }

struct WeightProduct {
  int64_t rows, depth, columns;
  Activation activation;
  std::vector<float> a = random_floats(rows * depth, 1);
  std::vector<float> b = random_floats(depth * columns, 2);
  std::vector<float> bias;
  std::vector<float> addend;

  std::vector<float> compute(int threads = 1, Method method = prepack_by_choice) const {
    const PackedMatrix weights = method(MatrixView::dense(b.data(), depth, columns));
    std::vector<float> c(rows * columns, NAN);
    const Epilogue epilogue = {bias.empty() ? nullptr : bias.data(),
                               addend.empty() ? nullptr : addend.data(), columns, activation};
    with_scratch(rows, weights, Threads(threads), [&](void* scratch) {
      gemm(a.data(), depth, rows, weights, c.data(), columns, epilogue, Threads(threads), scratch);
    });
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
    for_each_isa([&] {
      const std::vector<float> c = compute();
      for (size_t at = 0; at < c.size(); ++at)
        ASSERT_LE(std::abs(c[at] - sums[at]), 2e-6F * sizes[at]) << "element " << at;
    });
  }
};

TEST(FloatMicrokernel, MatchPlainSumsOnEveryTileShape) {
  constexpr std::array<Activation, 3> kActivations = {
      {{}, {Activation::Kind::kClamp, -0.5F, 1}, {Activation::Kind::kTanh}}};
  int variant = 0;
  for (int64_t rows = 0; rows <= 12; ++rows) {
    for (const int64_t depth : {1, 17, 48, 98}) {
      for (const int64_t columns : {1, 3, 16, 32, 49, 131}) {
        WeightProduct product = {rows, depth, columns, kActivations[++variant % 3]};
        if (variant % 7 < 4) {
          product.bias = random_floats(columns, 3);
          product.addend = random_floats(rows * columns, 4);
        }
        const std::vector<float> expected = product.expected();
        for_each_isa([&] {
          EXPECT_TRUE(all_close(product.compute(), expected, 1e-5F))
              << rows << "x" << depth << "x" << columns;
        });
      }
    }
  }
}

TEST(FloatMicrokernel, BlocksAndThreadsKeepTheBits) {
  for (const auto& [rows, depth, columns] : {std::array<int64_t, 3>{463, 781, 95},
                                             {17, 1600, 301},
                                             {2, 600, 1203},
                                             {301, 50, 70},
                                             {1100, 171, 3}}) {
    WeightProduct product = {rows, depth, columns, {Activation::Kind::kClamp, -3, 3}};
    product.bias = random_floats(columns, 3);
    product.addend = random_floats(rows * columns, 4);
    const std::vector<float> expected = product.expected();
    WeightProduct first_row = product;
    first_row.rows = 1;
    for_each_isa([&] {
      const std::vector<float> result = product.compute();
      EXPECT_TRUE(all_close(result, expected, 1e-4F));
      for (const int threads : {2, 5}) EXPECT_EQ(product.compute(threads), result);
      const std::vector<float> one_row = first_row.compute();
      EXPECT_TRUE(std::equal(one_row.begin(), one_row.end(), result.begin()));
    });
  }
}

TEST(FloatMicrokernel, StayAccurateWhateverTheScales) {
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

TEST(FloatMicrokernel, StayAccurateOnPositiveNumbers) {
  WeightProduct product = {5, 1500, 64};
  product.a = random_floats(std::ssize(product.a), 1, 0, 1);
  product.expect_accuracy();
}

// Such as the filters of a mel spectrum, which leave out what is a million times larger.
TEST(FloatMicrokernel, StayAccurateWhereColumnsPassOverParts) {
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

TEST(FloatMicrokernel, StayAccurateBesideAHugeRowThatMeetsZeros) {
  WeightProduct product = {4, 90, 64};
  for (int64_t row = 0; row < product.rows; ++row) product.a[row * product.depth + 7] = 0;
  for (int64_t column = 0; column < product.columns; ++column)
    product.b[7 * product.columns + column] *= 1e20F;
  product.expect_accuracy();
}

TEST(FloatMicrokernel, KeepInfinitiesAndNanInTheirRowsAndColumns) {
  WeightProduct product = {9, 60, 70};
  for (int64_t row = 0; row < 3; ++row) {
    product.a[row * product.depth + 6 + row] = INFINITY;
    product.a[(row + 4) * product.depth + row] = NAN;
  }
  std::fill_n(&product.a[8 * product.depth], product.depth, 0.0F);
  product.a[8 * product.depth + 2] = -INFINITY;
  for (const float weight : {0.0F, INFINITY, NAN}) {
    product.b[6 * product.columns + 40] = weight;
    for_each_isa(
        [&] { EXPECT_TRUE(all_close(product.compute(), product.expected(), 1e-5F)) << weight; });
  }
}

TEST(FloatMicrokernel, WeightsInHalvesGiveTheSameBits) {
  for (const auto& [type, method] :
       {std::pair<DType, Method>(DType::kFloat16, prepack_exact_float16),
        {DType::kBfloat16, prepack_exact_bfloat16}}) {
    for (const auto& [rows, depth, columns] : {std::array<int64_t, 3>{1, 600, 333},
                                               {2, 9, 128},
                                               {3, 70, 141},
                                               {4, 1, 5},
                                               {5, 33, 64},
                                               {13, 530, 77},
                                               {101, 1030, 150},
                                               {301, 40, 530}}) {
      WeightProduct product = {rows, depth, columns, {Activation::Kind::kClamp, -3, 3}};
      product.bias = random_floats(columns, 3);
      product.addend = random_floats(rows * columns, 4);
      product.a[0] = NAN;
      product.b[1] = 0;
      product.b[2] = 3e-7F;  // below float16's normal numbers
      product.b[3] = -60000;
      const Tensor floats = Tensor::borrow(DType::kFloat32, {depth, columns}, product.b.data());
      EXPECT_FALSE(method(MatrixView::dense(floats.bytes(), depth, columns)));
      const Tensor halves = converted(floats, type);
      convert_elements(type, halves.bytes(), DType::kFloat32, product.b.data(), halves.size());
      for_each_isa([&] {
        const std::vector<float> expected = product.compute(1, pack_float_panels);
        for (const int threads : {1, 3})
          EXPECT_TRUE(all_close(product.compute(threads, method), expected, 0));
        const PackedMatrix narrowed = method(MatrixView::dense(floats.bytes(), depth, columns));
        const PackedMatrix given = method(MatrixView::dense(halves.bytes(), depth, columns, type));
        EXPECT_TRUE(std::ranges::equal(narrowed.storage, given.storage));
        EXPECT_EQ(given.storage.size(), 2 * float_panels_size(depth, columns));
      });
    }
  }
}

TEST(FloatMicrokernel, OneInexactWeightKeepsAllInFloat) {
  std::vector<float> weights(int64_t{300} * 200, 0.5F);
  const MatrixView view = MatrixView::dense(weights.data(), 300, 200);
  EXPECT_EQ(prepack(view).storage.size(), 2 * float_panels_size(300, 200));
  weights.back() = 0.1F;
  EXPECT_EQ(prepack(view).storage.size(), 4 * float_panels_size(300, 200));
}

}  // namespace
}  // namespace sard::kernels

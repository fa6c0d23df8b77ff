#include "kernels/bfloat16_gemm.h"

#include <bit>

#include "kernels/testing.h"

namespace sard::kernels {
namespace {

float rounded_to_bfloat16(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  return std::bit_cast<float>((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000U);
}

struct Bfloat16Case {
  Bfloat16Case(int64_t rows, int64_t depth, int64_t columns)
      : rows(rows),
        depth(depth),
        columns(columns),
        a(random_floats(rows * depth, 1)),
        b(random_floats(depth * columns, 2)),
        bias(random_floats(columns, 3)),
        addend(random_floats(rows * columns, 4)) {}

  float& weight(int64_t index, int64_t column) { return b[index * columns + column]; }

  // B is cut in two where it can be.
  std::vector<float> compute(int threads = 1, Activation activation = {}) const {
    const int64_t cut = columns / 3;
    std::vector<float> c(rows * columns, NAN);
    std::vector<MatrixView> parts;
    std::vector<ProductOutput> outputs;
    for (const auto& [begin, end] : {std::pair<int64_t, int64_t>(0, cut), {cut, columns}}) {
      if (begin == end) continue;
      parts.push_back({&b[begin], depth, end - begin, columns});
      outputs.push_back({&c[begin], columns, {&bias[begin], &addend[begin], columns, activation}});
    }
    const Bfloat16Matrix matrix(parts);
    const Array<float> scratch(matrix.scratch_size(rows, Threads(threads)), NAN);
    matrix.multiply(a.data(), depth, rows, outputs, scratch.data(), Threads(threads));
    return c;
  }

  // The largest error, as a share of the sum of its terms' magnitudes.
  double error() const {
    const std::vector<float> c = compute();
    const auto rounded = [](float x) -> double { return rounded_to_bfloat16(x); };
    double worst = 0;
    for (int64_t at = 0; at < rows * columns; ++at) {
      double sum = double{bias[at % columns]} + addend[at];
      double magnitude = std::abs(bias[at % columns]) + std::abs(addend[at]) + 1e-300;
      for (int64_t index = 0; index < depth; ++index) {
        const double term =
            rounded(a[at / columns * depth + index]) * rounded(b[index * columns + at % columns]);
        sum += term;
        magnitude += std::abs(term);
      }
      worst = std::isnan(c[at]) ? INFINITY : std::max(worst, std::abs(c[at] - sum) / magnitude);
    }
    return worst;
  }

  void drop_epilogue() {
    std::ranges::fill(bias, 0.0F);
    std::ranges::fill(addend, 0.0F);
  }

  int64_t rows, depth, columns;
  std::vector<float> a, b, bias, addend;
};

TEST(Bfloat16Gemm, MatchesPlainSumsAtEverySize) {
  for (int64_t rows = 1; rows <= 25; ++rows)
    EXPECT_LT(Bfloat16Case(rows, 50, 33).error(), 1e-6) << rows;
  for (int64_t depth = 1; depth <= 100; ++depth)
    EXPECT_LT(Bfloat16Case(2, depth, 17).error(), 2e-6) << depth;
  for (const int64_t depth : {384, 385, 1000})
    EXPECT_LT(Bfloat16Case(13, depth, 17).error(), 1e-6) << depth;
  for (const int64_t columns : {1, 15, 16, 24, 48, 97})
    EXPECT_LT(Bfloat16Case(3, 70, columns).error(), 1e-6) << columns;
}

TEST(Bfloat16Gemm, BitsDependNeitherOnThreadsNorOnOtherRows) {
  Bfloat16Case problem(530, 131, 100);
  const std::vector<float> whole = problem.compute();
  for (const int threads : {2, 7}) EXPECT_EQ(problem.compute(threads), whole);
  problem.rows = 2;
  problem.a[131] = NAN;
  const std::vector<float> pair = problem.compute();
  EXPECT_TRUE(all_close(std::span(pair).first(100), std::span(whole).first(100), 0));
  EXPECT_TRUE(all_close(std::span(pair).last(100), std::vector<float>(100, NAN), 0));
}

TEST(Bfloat16Gemm, AnInfinityKeepsItsSign) {
  Bfloat16Case problem(70, 70, 20);
  std::vector<float> expected;
  for (int64_t row = 0; row < 70; ++row) {
    const float infinity = problem.a[row * 71] = row % 3 == 0 ? -INFINITY : INFINITY;
    for (int64_t column = 0; column < 20; ++column)
      expected.push_back(infinity * problem.weight(row, column));
  }
  EXPECT_EQ(problem.compute(), expected);
}

TEST(Bfloat16Gemm, ActivatesLast) {
  const Bfloat16Case problem(13, 20, 70);
  const Activation gelu = {Activation::Kind::kGelu};
  std::vector<float> expected = problem.compute();
  activate(gelu, expected.data(), expected.data(), std::ssize(expected));
  EXPECT_EQ(problem.compute(1, gelu), expected);
}

TEST(Bfloat16Gemm, RowsColumnsAndFeaturesMayHaveAnyScale) {
  Bfloat16Case problem(7, 300, 40);
  problem.drop_epilogue();
  const std::array row_scales = {1.0F, 0.0F, 1e-20F, 1e20F, 1e-6F, 1e6F, 1.0F};
  for (int64_t index = 0; index < 300; ++index) {
    const float feature = std::pow(10.0F, static_cast<float>(index % 13 - 6));
    problem.a[index] = 100 + problem.a[index];
    for (int64_t row = 0; row < 7; ++row) problem.a[row * 300 + index] *= row_scales[row] * feature;
    for (int64_t column = 0; column < 40; ++column) {
      const float scale = std::pow(10.0F, static_cast<float>(column % 5 - 2));
      problem.weight(index, column) *= index == 5 || column == 7 ? 0 : scale / feature;
    }
  }
  problem.a[6 * 300 + 6] = 1e4F;
  EXPECT_LT(problem.error(), 2e-6);
}

}  // namespace
}  // namespace sard::kernels

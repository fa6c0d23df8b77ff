#include <bit>

#include "kernels/gemm/arithmetics.h"
#include "kernels/gemm/gemm_testing.h"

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
    const PackedMatrix left = prepack_rounded_bfloat16({b.data(), depth, cut, columns});
    const PackedMatrix right = prepack_rounded_bfloat16({&b[cut], depth, columns - cut, columns});
    const Epilogue epilogue = {bias.data(), addend.data(), columns, activation};
    const GemmPart parts[] = {{&left, c.data(), columns, epilogue},
                              {&right, &c[cut], columns, epilogue.from(0, cut)}};
    with_scratch(rows, right, Threads(threads), [&](void* scratch) {
      gemm(a.data(), depth, rows, parts, Threads(threads), scratch);
    });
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

TEST(Bfloat16Gemm, IsChosenOnRequestWhereTheCpuHasIt) {
  const Bfloat16Case problem(1, 40, 64);
  const MatrixView view = MatrixView::dense(problem.b.data(), 40, 64);
  const Microkernel* rounding = prepack_rounded_bfloat16(view).kernel;
  EXPECT_NE(prepack(view).kernel, rounding);
  EXPECT_EQ(prepack(view, Precision::kBfloat16).kernel == rounding, has_cpu_features(kBfloat16Dot));
  if (!has_cpu_features(kBfloat16Dot))
    GTEST_SKIP() << "this CPU cannot multiply in bfloat16";  // Plain loops stand in below.
}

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
  // Here the threads share rows, which are rounded once for both parts.
  const Bfloat16Case wide(100, 131, 700);
  EXPECT_LT(wide.error(), 1e-6);
  EXPECT_EQ(wide.compute(3), wide.compute());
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

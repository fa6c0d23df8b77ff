#include "kernels/recoded_gemm.h"

#include <bit>

#include "kernels/testing.h"

namespace sard::kernels {
namespace {

float rounded_to_bfloat16(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  return std::bit_cast<float>((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000U);
}

struct RecodedCase {
  RecodedCase(int64_t rows, int64_t depth, int64_t columns)
      : rows(rows),
        depth(depth),
        columns(columns),
        a(random_floats(rows * depth, 1)),
        b(random_floats(depth * columns, 2)),
        bias(random_floats(columns, 3)),
        addend(random_floats(rows * columns, 4)) {
    // No element is faint, however few there are.
    for (float& weight : b) weight += std::copysign(0.1F, weight);
  }

  float& weight(int64_t index, int64_t column) { return b[index * columns + column]; }

  // B is cut in two where it can be. The result is empty if it is refused.
  std::vector<float> compute(Recoding recoding, int threads = 1, Activation activation = {}) const {
    const int64_t cut = columns / 3;
    std::vector<float> c(rows * columns, NAN);
    std::vector<MatrixView> parts;
    std::vector<ProductOutput> outputs;
    for (const auto& [begin, end] : {std::pair<int64_t, int64_t>(0, cut), {cut, columns}}) {
      if (begin == end) continue;
      parts.push_back({&b[begin], depth, end - begin, columns});
      outputs.push_back({&c[begin], columns, {&bias[begin], &addend[begin], columns, activation}});
    }
    const auto matrix = RecodedMatrix::make(recoding, parts);
    if (matrix == nullptr) return {};
    const Array<float> scratch(matrix->scratch_size(rows, Threads(threads)), NAN);
    matrix->multiply(a.data(), depth, rows, outputs, scratch.data(), Threads(threads));
    return c;
  }

  // The largest error, as a share of the sum of its terms' magnitudes.
  double error(Recoding recoding) const {
    const std::vector<float> c = compute(recoding);
    if (c.empty()) return INFINITY;
    const auto recode = [&](float x) -> double {
      return recoding == Recoding::kBfloat16 ? rounded_to_bfloat16(x) : x;
    };
    double worst = 0;
    for (int64_t at = 0; at < rows * columns; ++at) {
      double sum = double{bias[at % columns]} + addend[at];
      double magnitude = std::abs(bias[at % columns]) + std::abs(addend[at]) + 1e-300;
      for (int64_t index = 0; index < depth; ++index) {
        const double term =
            recode(a[at / columns * depth + index]) * recode(b[index * columns + at % columns]);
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

class RecodedGemm : public testing::TestWithParam<Recoding> {
  void SetUp() override {
    if (!supports(GetParam())) GTEST_SKIP() << "the CPU lacks the instructions";
  }
};

TEST_P(RecodedGemm, MatchesPlainSumsAtEverySize) {
  for (int64_t rows = 1; rows <= 25; ++rows)
    EXPECT_LT(RecodedCase(rows, 50, 33).error(GetParam()), 1e-6) << rows;
  for (int64_t depth = 1; depth <= 100; ++depth)
    EXPECT_LT(RecodedCase(2, depth, 17).error(GetParam()), 2e-6) << depth;
  for (const int64_t depth : {384, 385, 1000})
    EXPECT_LT(RecodedCase(13, depth, 17).error(GetParam()), 1e-6) << depth;
  for (const int64_t columns : {1, 15, 16, 24, 48, 97})
    EXPECT_LT(RecodedCase(3, 70, columns).error(GetParam()), 1e-6) << columns;
}

TEST_P(RecodedGemm, BitsDependNeitherOnThreadsNorOnOtherRows) {
  RecodedCase problem(530, 131, 100);
  const std::vector<float> whole = problem.compute(GetParam());
  for (const int threads : {2, 7}) EXPECT_EQ(problem.compute(GetParam(), threads), whole);
  problem.rows = 2;
  problem.a[131] = NAN;
  const std::vector<float> pair = problem.compute(GetParam());
  EXPECT_TRUE(all_close(std::span(pair).first(100), std::span(whole).first(100), 0));
  EXPECT_TRUE(all_close(std::span(pair).last(100), std::vector<float>(100, NAN), 0));
}

TEST_P(RecodedGemm, AnInfinityKeepsItsSign) {
  RecodedCase problem(70, 70, 20);
  std::vector<float> expected;
  for (int64_t row = 0; row < 70; ++row) {
    const float infinity = problem.a[row * 71] = row % 3 == 0 ? -INFINITY : INFINITY;
    for (int64_t column = 0; column < 20; ++column)
      expected.push_back(infinity * problem.weight(row, column));
  }
  EXPECT_EQ(problem.compute(GetParam()), expected);
}

TEST_P(RecodedGemm, ActivatesLast) {
  const RecodedCase problem(13, 20, 70);
  const Activation gelu = {Activation::Kind::kGelu};
  std::vector<float> expected = problem.compute(GetParam());
  activate(gelu, expected.data(), expected.data(), std::ssize(expected));
  EXPECT_EQ(problem.compute(GetParam(), 1, gelu), expected);
}

TEST_P(RecodedGemm, RowsColumnsAndFeaturesMayHaveAnyScale) {
  RecodedCase problem(7, 300, 40);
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
  EXPECT_LT(problem.error(GetParam()), 2e-6);
}

INSTANTIATE_TEST_SUITE_P(, RecodedGemm, testing::Values(Recoding::kBfloat16, Recoding::kPaired));

TEST(PairedGemm, RefusesWeightsThatItWouldBlur) {
  const auto is_refused = [](const auto& changed) {
    RecodedCase problem(1, 64, 64);
    for (int64_t at = 0; at < std::ssize(problem.b); ++at)
      problem.b[at] = changed(at / 64, at % 64, problem.b[at]);
    return problem.compute(Recoding::kPaired).empty();
  };
  EXPECT_EQ(is_refused([](int64_t, int64_t, float x) { return x; }), !supports(Recoding::kPaired));
  EXPECT_TRUE(
      is_refused([](int64_t row, int64_t column, float x) { return row > column ? 0 : x; }));
  EXPECT_TRUE(is_refused(
      [](int64_t row, int64_t column, float x) { return column == 3 && row > 9 ? x * 1e-6F : x; }));
  EXPECT_TRUE(is_refused(
      [](int64_t row, int64_t column, float x) { return row == 3 && column > 9 ? 0 : x; }));
  for (const float odd : {INFINITY, NAN}) {
    EXPECT_TRUE(is_refused(
        [=](int64_t row, int64_t column, float x) { return row + column == 0 ? odd : x; }));
  }
}

}  // namespace
}  // namespace sard::kernels

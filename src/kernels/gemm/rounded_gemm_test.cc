#include "kernels/gemm/rounded_gemm.h"

#include "kernels/gemm/gemm_testing.h"
#include "kernels/gemm/microkernel.h"

namespace sard::kernels {
namespace {

// The bounds of docs/numbers.md.
constexpr double kOfNorms = 4e-4;
constexpr double kOfTerms = 0x1.01p-7;

enum class Weights { kFixedPoint, kFixedPointOnce, kBfloat16 };

struct Product {
  Product(Weights weights, int64_t rows, int64_t depth, int64_t columns)
      : weights(weights),
        rows(rows),
        depth(depth),
        columns(columns),
        a(random_floats(rows * depth, 1)),
        b(random_floats(depth * columns, 2)) {}

  float& input(int64_t row, int64_t term) { return a[row * depth + term]; }
  float& weight(int64_t term, int64_t column) { return b[term * columns + column]; }

  PackedMatrix pack(Threads threads = {}) const {
    const MatrixView view = MatrixView::dense(b.data(), depth, columns);
    if (weights == Weights::kBfloat16) return prepack_rounded(view, Rounding::kBfloat16);
    if (weights == Weights::kFixedPoint) return prepack_rounded(view, Rounding::kFixedPoint);
    const Array<std::byte> panels(4 * float_panels_size(std::max<int64_t>(depth, 8), columns));
    PackedMatrix packed =
        pack_panels(Rounding::kFixedPoint, view, reinterpret_cast<float*>(panels.data()), threads);
    packed.storage = panels;
    return packed;
  }

  std::vector<float> compute(int threads = 1, const Epilogue& epilogue = {}) const {
    std::vector<float> c(rows * columns, NAN);
    const PackedMatrix packed = pack(Threads(threads));
    with_scratch(rows, packed, Threads(threads), [&](void* scratch) {
      gemm(a.data(), depth, rows, packed, c.data(), columns, epilogue, Threads(threads), scratch);
    });
    return c;
  }

  struct Errors {
    double of_norms = 0;
    double of_terms = 0;
  };

  Errors errors() const {
    const std::vector<float> c = compute();
    const PackedMatrix packed = pack();
    Errors worst;
    for (int64_t at = 0; at < rows * columns; ++at) {
      double sum = 0;
      double terms = 0;
      double row_norms = 0;
      double column_norm = 0;
      for (int64_t first = 0; first < depth; first += kScaleBlock) {
        double row_squares = 0;
        double column_squares = 0;
        for (int64_t term = first; term < std::min(depth, first + kScaleBlock); ++term) {
          const double factor = balance_of(packed) != nullptr ? balance_of(packed)[term] : 1;
          const double x = a[at / columns * depth + term] * factor;
          const double w = b[term * columns + at % columns] / factor;
          sum += x * w;
          terms += std::abs(x * w);
          row_squares += x * x;
          column_squares += w * w;
        }
        row_norms += std::sqrt(row_squares);
        column_norm = std::max(column_norm, std::sqrt(column_squares));
      }
      const double error = std::isnan(c[at]) ? INFINITY : std::abs(c[at] - sum);
      if (error == 0) continue;
      worst = {std::max(worst.of_norms, error / row_norms / column_norm),
               std::max(worst.of_terms, error / terms)};
    }
    return worst;
  }

  double share_of_bound() const {
    return weights == Weights::kBfloat16 ? errors().of_terms / kOfTerms
                                         : errors().of_norms / kOfNorms;
  }

  Weights weights;
  int64_t rows, depth, columns;
  std::vector<float> a, b;
};

template <class Body>
void for_each_rounding(const Body& body) {
  for_each_isa([&] {
    for (const Weights weights :
         {Weights::kFixedPoint, Weights::kFixedPointOnce, Weights::kBfloat16}) {
      SCOPED_TRACE(static_cast<int>(weights));
      if (weights != Weights::kBfloat16 || has_cpu_features(kBfloat16Dot)) body(weights);
    }
  });
}

Rounding chosen(const Product& product, Precision precision) {
  const MatrixView view = MatrixView::dense(product.b.data(), product.depth, product.columns);
  return prepack(view, precision).kernel->rounding;
}

TEST(RoundedGemm, IsChosenOnRequestWhereTheCpuGains) {
  const Product product(Weights::kFixedPoint, 1, 200, 64);
  for_each_isa([&] {
    EXPECT_EQ(chosen(product, Precision::kFloat), Rounding::kNone);
    EXPECT_EQ(chosen(product, Precision::kFast) == Rounding::kFixedPoint,
              has_cpu_features(kWordDot) || has_cpu_features(kByteMatrix));
    EXPECT_EQ(chosen(product, Precision::kBfloat16) == Rounding::kBfloat16,
              has_cpu_features(kBfloat16Dot));
  });
  if (!has_cpu_features(kBfloat16Dot)) GTEST_SKIP() << "this CPU cannot multiply in bfloat16";
}

TEST(RoundedGemm, SparseWeightsAndThoseThatAreNotFiniteStayFloat) {
  Product product(Weights::kFixedPoint, 1, 200, 64);
  for (const float odd : {NAN, INFINITY}) {
    product.weight(170, 63) = odd;
    EXPECT_EQ(chosen(product, Precision::kFast), Rounding::kNone);
  }
  for (size_t at = 0; at < product.b.size(); ++at) product.b[at] = at % 5 == 0 ? 1 : 0;
  EXPECT_EQ(chosen(product, Precision::kFast), Rounding::kNone);
}

TEST(RoundedGemm, KeepsItsBoundAtEverySize) {
  for_each_rounding([](Weights weights) {
    for (int64_t rows = 1; rows <= 25; ++rows)
      EXPECT_LT(Product(weights, rows, 50, 33).share_of_bound(), 1) << rows;
    for (int64_t depth = 1; depth <= 140; ++depth)
      EXPECT_LT(Product(weights, 2, depth, 17).share_of_bound(), 1) << depth;
    for (const int64_t depth : {255, 256, 257, 2177})
      EXPECT_LT(Product(weights, 13, depth, 17).share_of_bound(), 1) << depth;
    for (const int64_t columns : {1, 15, 16, 24, 48, 64, 97, 128})
      EXPECT_LT(Product(weights, 3, 70, columns).share_of_bound(), 1) << columns;
  });
}

TEST(RoundedGemm, NoSumOverflowsWhenARowEqualsAColumn) {
  for_each_rounding([](Weights weights) {
    // Each count of equal terms rounds them all the same way, and some of them upwards.
    Product product(weights, 256, 256, 256);
    for (int64_t line = 0; line < 256; ++line) {
      for (int64_t term = 0; term < 256; ++term) {
        const float value = term % 128 <= line % 128 ? 3 : 1e-9F;
        product.input(line, term) = line < 128 ? value : -value;
        product.weight(term, line) = value;
      }
    }
    EXPECT_LT(product.share_of_bound(), 1);
  });
}

TEST(RoundedGemm, RowsAndColumnsMayHaveAnyScaleAndOutliers) {
  for_each_rounding([](Weights weights) {
    for (const auto& [left, right] : {std::pair(1.0F, 1.0F), {1e25F, 1e-20F}, {1e-22F, 1e22F}}) {
      Product product(weights, 6, 300, 40);
      const std::array scales = {1.0F, 0.0F, 1e-6F, 1e6F, 1.0F, 1.0F};
      product.input(4, 6) = product.weight(200, 3) = 1e4F;
      for (int64_t term = 0; term < 300; ++term) {
        product.input(5, term) += 100;
        for (int64_t row = 0; row < 6; ++row) product.input(row, term) *= scales[row] * left;
        for (int64_t column = 0; column < 40; ++column)
          product.weight(term, column) *= scales[column % 6] * right;
      }
      EXPECT_LT(product.share_of_bound(), 1) << left;
    }
  });
}

TEST(RoundedGemm, BalancedWeightsKeepSmallFeaturesBesideLargeOnes) {
  for_each_isa([] {
    Product product(Weights::kFixedPoint, 7, 300, 40);
    for (int64_t term = 0; term < 300; ++term) {
      const float scale = std::pow(10.0F, static_cast<float>(term % 13 - 6));
      for (int64_t row = 0; row < 7; ++row) product.input(row, term) *= term == 5 ? 1e20F : scale;
      for (int64_t column = 0; column < 40; ++column)
        product.weight(term, column) *= term == 5 ? 0 : 1 / scale;
    }
    EXPECT_LT(product.errors().of_terms, 2e-4);
  });
}

TEST(RoundedGemm, WhatIsNotFiniteReachesItsOwnRowOrColumnAndNoOther) {
  for_each_rounding([](Weights weights) {
    for (const float odd : {NAN, INFINITY, -INFINITY}) {
      Product product(weights, 140, 140, 20);
      const std::vector<float> clean = product.compute();
      for (int64_t row = 0; row < 140; row += 3) product.input(row, row) = odd;
      if (weights == Weights::kFixedPointOnce) product.weight(139, 19) = odd;
      const std::vector<float> c = product.compute();
      for (size_t at = 0; at < c.size(); ++at) {
        const bool is_reached =
            at / 20 % 3 == 0 || (weights == Weights::kFixedPointOnce && at % 20 == 19);
        ASSERT_TRUE(is_reached ? !std::isfinite(c[at]) : c[at] == clean[at]) << at << " " << odd;
      }
    }
  });
}

TEST(RoundedGemm, BitsDependNeitherOnThreadsNorOnOtherRows) {
  for_each_rounding([](Weights weights) {
    Product tall(weights, 530, 131, 100);
    const std::vector<float> whole = tall.compute();
    for (const int threads : {2, 7}) EXPECT_EQ(tall.compute(threads), whole);
    tall.rows = 1;
    EXPECT_TRUE(all_close(tall.compute(), std::span(whole).first(100), 0));
    const Product wide(weights, 100, 131, 700);
    EXPECT_EQ(wide.compute(3), wide.compute());
  });
}

TEST(RoundedGemm, PartsThatAreBalancedDifferentlyDoNotShareRows) {
  const Product plain(Weights::kFixedPoint, 40, 131, 700);
  Product uneven = plain;
  for (int64_t column = 0; column < 700; ++column) uneven.weight(3, column) *= 1000;
  const PackedMatrix left = plain.pack();
  const PackedMatrix right = uneven.pack();
  std::vector<float> first(size_t{40} * 700);
  std::vector<float> second(first.size());
  const GemmPart parts[] = {{&left, first.data(), 700, {}}, {&right, second.data(), 700, {}}};
  with_scratch(40, left, Threads(2),
               [&](void* scratch) { gemm(plain.a.data(), 131, 40, parts, Threads(2), scratch); });
  EXPECT_EQ(first, plain.compute());
  EXPECT_EQ(second, uneven.compute());
}

TEST(RoundedGemm, AddsAndActivatesLast) {
  for_each_rounding([](Weights weights) {
    const Product product(weights, 13, 150, 70);
    const std::vector<float> bias = random_floats(70, 3);
    const std::vector<float> addend = random_floats(int64_t{13} * 70, 4);
    using Kind = Activation::Kind;
    for (const Activation& activation : {Activation{Kind::kGelu}, {Kind::kClamp, 0, 1}}) {
      std::vector<float> expected = product.compute();
      for (size_t at = 0; at < expected.size(); ++at) expected[at] += bias[at % 70] + addend[at];
      activate(activation, expected.data(), expected.data(), std::ssize(expected));
      EXPECT_TRUE(all_close(product.compute(1, {bias.data(), addend.data(), 70, activation}),
                            expected, 1e-6F));
    }
  });
}

}  // namespace
}  // namespace sard::kernels

#include "kernels/gemm/gemm.h"

#include "kernels/testing.h"

namespace sard::kernels {
namespace {

struct GemmCase {
  int64_t rows, depth, columns;
  bool transposed_b = false;
  bool has_epilogue = false;
  Activation activation;

  int64_t a_stride() const { return depth + 3; }
  int64_t c_stride() const { return columns + 5; }
  std::vector<float> a = random_floats(rows * a_stride(), 1);
  std::vector<float> b = random_floats(depth * columns, 2);
  std::vector<float> bias = random_floats(columns, 3);
  std::vector<float> initial_c = random_floats(rows * c_stride(), 4);

  MatrixView b_view() const {
    return transposed_b ? MatrixView::dense(b.data(), columns, depth).transposed()
                        : MatrixView::dense(b.data(), depth, columns);
  }

  std::vector<float> expected() const {
    std::vector<float> c = initial_c;
    const MatrixView view = b_view();
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        float& result = c[row * c_stride() + column];
        double sum = has_epilogue ? double{bias[column]} + result : 0;
        for (int64_t index = 0; index < depth; ++index) {
          sum += double{a[row * a_stride() + index]} *
                 b[index * view.row_stride + column * view.column_stride];
        }
        if (activation.kind == Activation::Kind::kClamp)
          sum = std::clamp<double>(sum, activation.alpha, activation.beta);
        if (activation.kind == Activation::Kind::kTanh) sum = std::tanh(sum);
        result = static_cast<float>(sum);
      }
    }
    return c;
  }

  std::vector<float> compute(int threads, int64_t row_count) const {
    std::vector<float> c = initial_c;
    const PackedMatrix packed = pack_float_panels(b_view());
    const Epilogue epilogue = {has_epilogue ? bias.data() : nullptr,
                               has_epilogue ? c.data() : nullptr, c_stride(), activation};
    gemm(a.data(), a_stride(), row_count, packed, c.data(), c_stride(), epilogue, Threads(threads));
    return c;
  }
};

TEST(Gemm, MatchesReferenceOnEveryTileShape) {
  constexpr std::array<Activation, 3> kActivations = {
      {{}, {Activation::Kind::kClamp, -0.5F, 1}, {Activation::Kind::kTanh}}};
  int variant = 0;
  for (const int64_t rows : {0, 1, 2, 3, 4, 5, 6, 7, 13, 50}) {
    for (const int64_t depth : {0, 1, 7, 64}) {
      for (const int64_t columns : {1, 3, 8, 16, 24, 25, 33, 48, 63, 64, 131, 272}) {
        ++variant;
        const GemmCase product = {
            rows, depth, columns, variant % 7 < 3, variant % 11 < 6, kActivations[variant % 3]};
        const std::vector<float> expected = product.expected();
        for_each_isa([&] {
          EXPECT_TRUE(all_close(product.compute(1, rows), expected, 1e-5F))
              << rows << "x" << depth << "x" << columns;
        });
      }
    }
  }
}

TEST(Gemm, BlocksAndThreadsKeepTheBits) {
  for (const auto& [rows, depth, columns] :
       {std::array<int64_t, 3>{263, 531, 75}, {17, 1100, 301}, {2, 600, 1203}, {700, 20, 9}}) {
    const GemmCase product = {rows, depth, columns, false, true, {Activation::Kind::kClamp, -3, 3}};
    const std::vector<float> expected = product.expected();
    for_each_isa([&] {
      const std::vector<float> result = product.compute(1, product.rows);
      EXPECT_TRUE(all_close(result, expected, 1e-4F));
      for (const int threads : {2, 5}) EXPECT_EQ(product.compute(threads, product.rows), result);
      const std::vector<float> one_row = product.compute(1, 1);
      EXPECT_TRUE(std::equal(result.begin(), result.begin() + product.columns, one_row.begin()));
    });
  }
}

TEST(Gemm, ClampKeepsNan) {
  GemmCase product = {2, 3, 17, false, false, {Activation::Kind::kClamp, 0, 6}};
  product.a[0] = NAN;
  for_each_isa([&] { EXPECT_TRUE(all_close(product.compute(1, 2), product.expected(), 1e-5F)); });
}

}  // namespace
}  // namespace sard::kernels

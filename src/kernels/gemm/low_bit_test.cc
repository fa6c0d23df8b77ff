#include "kernels/gemm/low_bit.h"

#include <algorithm>

#include "kernels/gemm/gemm_testing.h"
#include "kernels/gemm/low_bit_microkernel.h"

namespace sard::kernels {
namespace {

struct LowBitCase {
  LowBitShape shape;
  int scale_bits;  // of the scales' significands, which settle the format that holds them
  enum : uint8_t { kNone, kWhole, kFractional } zero_points;
};

class LowBitExample {
 public:
  explicit LowBitExample(const LowBitCase& wanted)
      : shape_(wanted.shape),
        levels_(shape_.columns * shape_.blocks() * shape_.block_bytes()),
        scales_(random_floats(shape_.columns * shape_.blocks(), 1)) {
    std::mt19937 generator(2);
    for (uint8_t& byte : levels_) byte = static_cast<uint8_t>(generator());
    for (float& scale : scales_)
      scale = std::ldexp(std::round(std::ldexp(scale, wanted.scale_bits)),
                         -wanted.scale_bits - shape_.bits);
    if (wanted.zero_points == LowBitCase::kNone) return;
    zeros_ = random_floats(std::ssize(scales_), 3, 0, static_cast<float>((1 << shape_.bits) - 1));
    for (float& zero : zeros_)
      zero = wanted.zero_points == LowBitCase::kWhole ? std::round(zero) : zero;
  }

  PackedMatrix pack(Precision precision = Precision::kFloat) const {
    return prepack(LowBitSource{shape_, levels_.data(), scales_.data(),
                                zeros_.empty() ? nullptr : zeros_.data()},
                   precision);
  }

  double weight(int64_t row, int64_t column) const {
    const int64_t bit = (column * shape_.padded_depth() + row) * shape_.bits;
    const int level = levels_[bit / 8] >> bit % 8 & ((1 << shape_.bits) - 1);
    const int64_t block = column * shape_.blocks() + row / shape_.block_size;
    const double zero = zeros_.empty() ? shape_.middle_level() : double{zeros_[block]};
    return (level - zero) * scales_[block];
  }

  std::vector<float> expected(const std::vector<float>& a, const Epilogue& epilogue) const {
    std::vector<float> c(a.size() / shape_.depth * shape_.columns);
    for (int64_t at = 0; at < std::ssize(c); ++at) {
      const int64_t row = at / shape_.columns;
      const int64_t column = at % shape_.columns;
      double sum = epilogue.bias[column] + epilogue.addend[row * epilogue.addend_stride + column];
      for (int64_t index = 0; index < shape_.depth; ++index)
        sum += a[row * shape_.depth + index] * weight(index, column);
      c[at] = static_cast<float>(sum < 0 ? sum * epilogue.activation.alpha : sum);
    }
    return c;
  }

 private:
  LowBitShape shape_;
  std::vector<uint8_t> levels_;
  std::vector<float> scales_;
  std::vector<float> zeros_;
};

std::vector<float> low_bit_product(const std::vector<float>& a, const PackedMatrix& b,
                                   const Epilogue& epilogue = {}, Threads threads = {}) {
  const int64_t rows = std::ssize(a) / b.depth;
  std::vector<float> c(rows * b.columns, NAN);
  with_scratch(rows, b, threads, [&](void* scratch) {
    gemm(a.data(), b.depth, rows, b, c.data(), b.columns, epilogue, threads, scratch);
  });
  return c;
}

// Rounding to 8 bits changes none of these: each 16 begin with 127 steps, and each 256 have a step.
std::vector<float> whole_steps(int64_t rows, int64_t depth) {
  std::vector<float> a = random_floats(rows * depth, 4, -127, 127);
  for (int64_t at = 0; at < std::ssize(a); ++at) {
    const float steps = at % depth % 16 == 0 ? std::copysign(127.0F, a[at]) : std::round(a[at]);
    a[at] = std::ldexp(steps, static_cast<int>(-7 - (at / depth + at % depth / 256) % 3));
  }
  return a;
}

TEST(LowBitGemm, MatchesPlainLoopsWithTheSameBitsOnAnyThreads) {
  const LowBitCase cases[] = {{{64, 64, 32, 4}, 7, LowBitCase::kNone},
                              {{45, 7, 16, 4}, 10, LowBitCase::kWhole},
                              {{601, 131, 128, 4}, 20, LowBitCase::kWhole},
                              {{1030, 17, 1024, 4}, 7, LowBitCase::kFractional},
                              {{70, 65, 32, 8}, 20, LowBitCase::kNone},
                              {{530, 33, 512, 8}, 10, LowBitCase::kWhole},
                              {{1, 1, 16, 2}, 20, LowBitCase::kFractional},
                              {{150, 200, 64, 2}, 7, LowBitCase::kNone}};
  for (const LowBitCase& wanted : cases) {
    const LowBitExample example(wanted);
    const auto [depth, columns, block_size, bits] = wanted.shape;
    for (const int rows : {1, 7, 23, depth < 100 ? 301 : 2}) {
      SCOPED_TRACE(testing::Message() << rows << " x " << depth << " x " << columns);
      const std::vector<float> a = whole_steps(rows, depth);
      const std::vector<float> terms = random_floats(rows * (columns + 3), 5);
      const Epilogue epilogue = {
          terms.data() + 1, terms.data(), columns + 3, {Activation::Kind::kLeakyRelu, 0.5F}};
      const std::vector<float> expected = example.expected(a, epilogue);
      for_each_isa([&] {
        for (const Precision precision : {Precision::kFloat, Precision::kInt8}) {
          const PackedMatrix b = example.pack(precision);
          const std::vector<float> c = low_bit_product(a, b, epilogue);
          EXPECT_TRUE(all_close(c, expected, 3e-5F)) << static_cast<int>(precision);
          EXPECT_EQ(c, low_bit_product(a, b, epilogue, Threads(3))) << static_cast<int>(precision);
        }
      });
    }
  }
}

// Some of the weights that the outlier meets are zero.
TEST(LowBitGemm, AnOutputDependsOnItsOwnTermsAlone) {
  constexpr int64_t kDepth = 200;
  constexpr int64_t kColumns = 150;
  const LowBitExample example({{kDepth, kColumns, 32, 4}, 20, LowBitCase::kWhole});
  for (const float outlier : {30.0F, 250.0F, 1e4F, 1.7e18F, 1e36F}) {
    for (const int64_t rows : {1, 3, 25}) {
      std::vector<float> a = random_floats(rows * kDepth, 6);
      a[(rows - 1) * kDepth + 77] = outlier;
      for_each_isa([&] {
        const std::vector<float> c = low_bit_product(a, example.pack());
        for (int64_t at = 0; at < std::ssize(c); ++at) {
          double sum = 0;
          double magnitude = 0;
          for (int64_t index = 0; index < kDepth; ++index) {
            const double term =
                a[at / kColumns * kDepth + index] * example.weight(index, at % kColumns);
            sum += term;
            magnitude += std::abs(term);
          }
          ASSERT_LE(std::abs(c[at] - sum), 1e-5 * magnitude) << outlier << ", element " << at;
        }
      });
    }
  }
}

TEST(LowBitGemm, TheLargestLevelsAndBytesDoNotSaturate) {
  for (const int bits : {2, 4, 8}) {
    const LowBitShape shape = {512, 1, 512, bits};
    const std::vector<uint8_t> levels(shape.block_bytes(), 0xFF);
    const std::vector<float> a(shape.depth, -127);
    const float scale = 1;
    const float zero = 0;
    for_each_isa([&] {
      const PackedMatrix b =
          prepack(LowBitSource{shape, levels.data(), &scale, &zero}, Precision::kInt8);
      EXPECT_EQ(low_bit_product(a, b)[0], -127 * 512 * ((1 << bits) - 1));
    });
  }
}

TEST(LowBitGemm, RoundingKeepsZerosAndNan) {
  const LowBitExample example({{32, 1, 32, 4}, 7, LowBitCase::kNone});
  std::vector<float> a(int64_t{4} * 32, 0);
  a[32] = 1e-44F;
  a[64 + 3] = NAN;
  a[96 + 20] = INFINITY;
  for_each_isa([&] {
    const std::vector<float> c = low_bit_product(a, example.pack(Precision::kInt8));
    EXPECT_EQ(c[0], 0);
    EXPECT_NEAR(c[1], 0, 1e-35);
    EXPECT_TRUE(std::isnan(c[2]));
    EXPECT_FALSE(std::isfinite(c[3]));
  });
}

TEST(LowBitMatrix, KeepsScalesInTheNarrowestFormatThatChangesNone) {
  const auto format = [](int scale_bits) {
    const LowBitExample example({{64, 40, 16, 4}, scale_bits, LowBitCase::kNone});
    return LowBitLayout::of(example.pack()).scale_format;
  };
  EXPECT_EQ(format(7), ParameterFormat::kBfloat16);
  EXPECT_EQ(format(10), ParameterFormat::kFloat16);
  EXPECT_EQ(format(20), ParameterFormat::kFloat32);
}

}  // namespace
}  // namespace sard::kernels

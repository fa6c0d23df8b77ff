#include "kernels/integer_gemm.h"

#include <algorithm>

#include "kernels/testing.h"

namespace sard::kernels {
namespace {

// Half of the bytes are at the ends of the signed and unsigned ranges.
std::vector<uint8_t> random_bytes(int64_t count, uint32_t seed) {
  std::mt19937 generator(seed);
  std::vector<uint8_t> bytes(count);
  for (uint8_t& byte : bytes)
    byte = generator() % 2 == 0 ? generator() : generator() % 2 * 128 - generator() % 2;
  return bytes;
}

int32_t number(uint8_t byte, bool is_signed) {
  return is_signed ? static_cast<int8_t>(byte) : byte;
}

std::vector<int32_t> random_numbers(int64_t count, uint32_t seed, bool is_signed) {
  std::vector<int32_t> numbers;
  for (const uint8_t byte : random_bytes(count, seed)) numbers.push_back(number(byte, is_signed));
  return numbers;
}

// Checks both kinds of output against the plain sums. Each row has a spare column that must stay.
template <class Multiply>
void check_outputs(const std::vector<int32_t>& sums, int64_t rows, int64_t columns, bool is_signed,
                   const Multiply& multiply) {
  const int64_t stride = columns + 1;
  const std::vector<int32_t> bias = random_numbers(columns, 7, true);
  const std::vector<float> scales = random_floats(columns, 8, 1e-4F, 1e-2F);
  const std::vector<float> row_scales = random_floats(rows, 9, 0.5F, 2);
  std::vector<int32_t> wide(rows * stride, 5);
  std::vector<uint8_t> narrow(rows * stride, 5);
  std::vector<int32_t> expected_wide = wide;
  std::vector<uint8_t> expected_narrow = narrow;
  const float low = is_signed ? -128 : 0;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      const int32_t sum = expected_wide[row * stride + column] =
          sums[row * columns + column] + bias[column];
      const float level =
          std::nearbyint(static_cast<float>(sum) * scales[column] * row_scales[row]) + 31;
      expected_narrow[row * stride + column] = static_cast<int>(std::clamp(level, low, low + 255));
    }
  }
  multiply(IntegerOutput{wide.data(), stride, bias.data()});
  EXPECT_EQ(wide, expected_wide);
  multiply(IntegerOutput{narrow.data(), stride, bias.data(), scales.data(), row_scales.data(), 31,
                         is_signed});
  EXPECT_EQ(narrow, expected_narrow);
}

void check_product(int64_t rows, int64_t depth, int64_t columns, bool a_signed, bool b_signed,
                   bool transposed, bool tames) {
  SCOPED_TRACE(testing::Message() << rows << " x " << depth << " x " << columns);
  const std::vector<uint8_t> a = random_bytes(rows * depth, 1);
  std::vector<uint8_t> b = random_bytes(depth * columns, 2);
  // Small weights, but for a band of rows in a few columns.
  for (int64_t at = 0; tames && at < depth * columns; ++at) {
    const int64_t row = transposed ? at % depth : at / columns;
    const int64_t column = transposed ? at / depth : at % columns;
    if (row < 50 || column % 40 != 10) b[at] = b[at] % 64 + (b_signed ? -32 : 96);
  }
  const std::vector<int32_t> a_zeros = random_numbers(rows, 3, a_signed);
  const std::vector<int32_t> b_zeros = random_numbers(columns, 4, b_signed);
  const ByteMatrix right = {
      b.data(), b_signed, depth, columns, transposed ? 1 : columns, transposed ? depth : 1};
  std::vector<int32_t> sums(rows * columns);
  for (int64_t at = 0; at < rows * columns; ++at) {
    const int64_t row = at / columns;
    const int64_t column = at % columns;
    for (int64_t index = 0; index < depth; ++index) {
      sums[at] += (number(a[row * depth + index], a_signed) - a_zeros[row * (rows % 2)]) *
                  (number(b[index * right.row_stride + column * right.column_stride], b_signed) -
                   b_zeros[column]);
    }
  }
  PackedBytes packed = pack_bytes(right);
  tame_weights(packed);
  if (tames && depth > 50 && columns > 100) {
    EXPECT_TRUE(packed.is_tame);
    EXPECT_FALSE(packed.excesses.empty());
  }
  check_outputs(sums, rows, columns, a_signed, [&](const IntegerOutput& output) {
    integer_gemm({a.data(), a_signed, rows, depth, depth}, packed,
                 {a_zeros.data(), rows % 2, b_zeros.data()}, output, Threads(3));
  });
}

TEST(IntegerGemm, MatchesPlainSums) {
  for_each_isa([] {
    int variant = 0;
    for (const int64_t rows : {1, 2, 3, 9, 13, 14, 15, 16, 17, 101}) {
      for (const int64_t depth : {0, 3, 70}) {
        for (const int64_t columns : {1, 16, 131}) {
          ++variant;
          for (const bool tames : {false, true}) {
            check_product(rows, depth, columns, variant % 2 != 0, variant / 2 % 2 != 0,
                          variant % 5 == 0, tames);
          }
        }
      }
    }
  });
}

TEST(IntegerGemm, SumsWrapAround) {
  constexpr int64_t kDepth = 70'000;
  const std::vector<uint8_t> bytes(kDepth, 255);
  for_each_isa([&] {
    const int32_t zero = 0;
    uint32_t sum = 0;
    integer_gemm({bytes.data(), false, 1, kDepth, kDepth},
                 pack_bytes({bytes.data(), false, kDepth, 1, 1}), {&zero, 0, &zero}, {&sum, 1});
    EXPECT_EQ(sum, static_cast<uint32_t>(kDepth * 255 * 255));
  });
}

TEST(IntegerGemm, ChannelProductsMatchPlainSums) {
  constexpr int64_t kRows = 71;
  constexpr int64_t kTaps = 5;
  for_each_isa([] {
    for (const int64_t channels : {1, 16, 37}) {
      const bool is_signed = channels != 16;
      const int64_t width = kTaps * channels;
      const std::vector<uint8_t> a = random_bytes(kRows * width, 1);
      std::vector<int32_t> weights = random_numbers(width, 2, true);
      for (int32_t& weight : weights) weight -= 127;
      std::vector<int64_t> offsets(kTaps);
      for (int64_t tap = 0; tap < kTaps; ++tap) offsets[tap] = tap * channels;
      std::vector<int32_t> sums(kRows * channels);
      for (int64_t at = 0; at < kRows * width; ++at) {
        sums[at / width * channels + at % channels] +=
            (number(a[at], is_signed) - 100) * weights[at % width];
      }
      check_outputs(sums, kRows, channels, is_signed, [&](const IntegerOutput& output) {
        integer_channel_products(
            {a.data(), is_signed, 100, kRows, width, channels, offsets, weights.data()}, output);
      });
    }
  });
}

}  // namespace
}  // namespace sard::kernels

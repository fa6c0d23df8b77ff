#include "kernels/elementwise/integer_elementwise.h"

#include "kernels/integer_testing.h"

namespace sard::kernels {
namespace {

TEST(IntegerElementwise, ArithmeticMatchesFloats) {
  for_each_isa([] {
    for (int variant = 0; variant < 24; ++variant) {
      const int64_t count = 1 + 13 * variant;
      const ByteArithmetic arithmetic = {variant % 2 == 0,
                                         {0.25, 17, variant % 5 == 0},
                                         {0x1p-5F, 100, variant % 7 < 3},
                                         {0.5, 63, variant % 4 < 2, -20, 50.3F}};
      const std::vector<uint8_t> left = random_bytes(count, 1);
      const std::vector<uint8_t> right = random_bytes(count, 2);
      const int repeats = variant % 3;
      std::vector<uint8_t> results(count + 1, 5);
      std::vector<uint8_t> expected = results;
      for (int64_t at = 0; at < count; ++at) {
        const float a = decode(arithmetic.left, left[repeats == 1 ? 0 : at]);
        const float b = decode(arithmetic.right, right[repeats == 2 ? 0 : at]);
        expected[at] = encode(arithmetic.result, arithmetic.multiplies ? a * b : a + b);
      }
      combine_bytes(arithmetic, {left.data(), repeats == 1, 0}, {right.data(), repeats == 2, 0},
                    results.data(), 1, count);
      EXPECT_EQ(results, expected);
    }
  });
}

TEST(IntegerElementwise, LooksUpEveryCode) {
  const std::vector<uint8_t> table = random_bytes(256, 1);
  for_each_isa([&] {
    std::vector<uint8_t> bytes(3 * 257);
    for (size_t at = 0; at < bytes.size(); ++at) bytes[at] = at % 257;
    std::vector<uint8_t> expected = bytes;
    for (uint8_t& byte : expected) byte = table[byte];
    look_up_bytes(table.data(), bytes.data(), bytes.data(), std::ssize(bytes));
    EXPECT_EQ(bytes, expected);
  });
}

// The float kernel, which has a plain reference of its own, is the oracle.
TEST(IntegerElementwise, PoolsMatchThoseOfFloats) {
  const Window window = {{7, 4, 3, 2, 1, 1, 1}, {9, 8, 2, 1, 2, 0, 1}};
  for_each_isa([&] {
    for (const int64_t channels : {1, 64, 75}) {
      for (const Pooling pooling :
           {Pooling::kMaximum, Pooling::kAverage, Pooling::kPaddedAverage}) {
        const ByteCoding from = {0.5, 20, channels != 64};
        // No average of up to six bytes is near a tie in these steps.
        const ByteCoding to = pooling == Pooling::kMaximum ? from : ByteCoding{0.5F * 13 / 24, 99};
        const std::vector<uint8_t> bytes = random_bytes(2 * input_pixels(window) * channels, 1);
        std::vector<float> floats;
        floats.reserve(bytes.size());
        for (const uint8_t byte : bytes) floats.push_back(decode(from, byte));
        std::vector<float> pooled(2 * output_pixels(window) * channels);
        pool(pooling, window, 2, channels, floats.data(), pooled.data(), {});
        std::vector<uint8_t> results(pooled.size() + 1, 5);
        std::vector<uint8_t> expected = results;
        std::ranges::transform(pooled, expected.begin(), [&](float x) { return encode(to, x); });
        pool_bytes({pooling, window, 2, channels, from, to}, bytes.data(), results.data(), {});
        EXPECT_EQ(results, expected);
      }
    }
  });
}

}  // namespace
}  // namespace sard::kernels

#include "kernels/elementwise/quantize.h"

#include "kernels/elementwise/map_testing.h"

namespace sard::kernels {
namespace {

void check_bytes(const std::vector<float>& x, bool shared, bool is_signed) {
  const int64_t count = std::ssize(x);
  std::vector<float> scales = random_floats(count + 1, 5, 0.01F, 0.5F);
  std::vector<float> points = random_floats(count + 1, 6, is_signed ? -128 : 0, 127);
  for (float& point : points) point = std::round(point);
  scales[0] = 0.25F;
  points[0] = 3;
  std::vector<uint8_t> codes(count + 1, 77);
  std::vector<float> restored(count + 1, 77);
  for (int64_t index = 0; index < count; ++index) {
    const float scale = scales[shared ? 0 : index];
    const float point = points[shared ? 0 : index];
    const float low = is_signed ? -128 : 0;
    const float code = std::isnan(x[index])
                           ? low
                           : std::clamp(std::nearbyint(x[index] / scale) + point, low, low + 255);
    codes[index] = static_cast<uint8_t>(static_cast<int>(code));
    restored[index] = (code - point) * scale;
  }
  for_each_isa([&] {
    const ByteQuantization quantization = {scales.data(), points.data(), shared, is_signed};
    std::vector<uint8_t> bytes(count + 1, 77);
    std::vector<float> floats(count + 1, 77);
    quantize(quantization, x.data(), bytes.data(), count);
    dequantize(quantization, codes.data(), floats.data(), count);
    EXPECT_EQ(bytes, codes);
    EXPECT_EQ(floats, restored);
  });
}

TEST(Quantize, TiesSaturationAndTails) {
  std::vector<float> ties(1200);
  for (int index = 0; index < 1200; ++index) ties[index] = static_cast<float>(index - 600) / 8;
  for (const bool shared : {false, true}) {
    for (const bool is_signed : {false, true}) {
      check_bytes(telling_floats(), shared, is_signed);
      check_bytes(ties, shared, is_signed);
      for (int count = 0; count < 35; ++count) {
        check_bytes(random_floats(count, 7, -9, 9), shared, is_signed);
      }
    }
  }
}

// One number in each long stretch lies beside a tie, where only a true division rounds rightly.
TEST(Quantize, NumbersBesideTies) {
  constexpr int64_t kStretch = 64;
  const float zero = 128;
  for (const float scale : random_floats(8, 1, 0.001F, 3)) {
    std::vector<float> x(255 * kStretch, scale);
    std::vector<uint8_t> expected(x.size(), 129);
    for (int64_t tie = 0; tie < 255; ++tie) {
      const int64_t at = tie * kStretch + tie % kStretch;
      x[at] = (static_cast<float>(tie) - 127.5F) * scale;
      expected[at] = static_cast<uint8_t>(std::nearbyint(x[at] / scale) + zero);
    }
    for_each_isa([&] {
      std::vector<uint8_t> bytes(x.size());
      quantize({&scale, &zero}, x.data(), bytes.data(), std::ssize(x));
      EXPECT_EQ(bytes, expected);
    });
  }
}

TEST(Quantize, RangeHoldsZeroAndIgnoresNan) {
  for_each_isa([] {
    for (int count = 2; count < 70; ++count) {
      for (const float sign : {-1.0F, 1.0F}) {
        std::vector<float> x(count + 1, sign);
        x[count / 3] = kNan;
        x[count - 1] = 5 * sign;
        x[count] = 9 * sign;
        const Range range = range_with_zero(x.data(), count);
        EXPECT_EQ(range.low, std::min(0.0F, 5 * sign));
        EXPECT_EQ(range.high, std::max(0.0F, 5 * sign));
      }
    }
  });
}

}  // namespace
}  // namespace sard::kernels

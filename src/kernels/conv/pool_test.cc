#include "kernels/conv/pool.h"

#include "kernels/testing.h"

namespace sard::kernels {
namespace {

float plain_pool(Pooling pooling, const Window& window, const float* channel, int64_t channels,
                 int64_t row, int64_t column) {
  float largest = -INFINITY;
  double sum = 0;
  int count = 0;
  for (int64_t tap = 0; tap < tap_count(window); ++tap) {
    const int64_t y = window[0].source(row, tap / window[1].kernel);
    const int64_t x = window[1].source(column, tap % window[1].kernel);
    if (window[0].is_inside(y) && window[1].is_inside(x)) {
      const float value = channel[(y * window[1].input + x) * channels];
      if (value > largest || std::isnan(value)) largest = value;
      sum += value;
      ++count;
    } else if (pooling == Pooling::kPaddedAverage && y < window[0].input + window[0].pad_end &&
               x < window[1].input + window[1].pad_end) {
      ++count;
    }
  }
  return pooling == Pooling::kMaximum ? largest : static_cast<float>(sum / count);
}

TEST(Pool, MatchesPlainLoops) {
  // The last column's window reaches past the padding, as with ceil_mode.
  const Window window = {{9, 5, 3, 2, 1, 1, 1}, {10, 5, 3, 2, 2, 1, 1}};
  constexpr int64_t kBatch = 2;
  for (const int64_t channels : {1, 7, 16, 45}) {
    std::vector<float> input = random_floats(kBatch * input_pixels(window) * channels, 1);
    input[11 * channels] = NAN;
    for (const Pooling pooling : {Pooling::kMaximum, Pooling::kAverage, Pooling::kPaddedAverage}) {
      std::vector<float> expected(kBatch * output_pixels(window) * channels);
      for (int64_t index = 0; index < std::ssize(expected); ++index) {
        const int64_t pixel = index / channels;
        const float* image = input.data() + pixel / 25 * input_pixels(window) * channels;
        expected[index] = plain_pool(pooling, window, image + index % channels, channels,
                                     pixel / 5 % 5, pixel % 5);
      }
      for_each_isa([&] {
        std::vector<float> output(expected.size());
        pool(pooling, window, kBatch, channels, input.data(), output.data(), Threads(2));
        EXPECT_TRUE(all_close(output, expected, 1e-6F)) << channels << " channels";
      });
    }
  }
}

}  // namespace
}  // namespace sard::kernels

#include "kernels/conv/integer_convolution.h"

#include "kernels/integer_testing.h"

namespace sard::kernels {
namespace {

// One output of a convolution along two axes.
int32_t plain_integer_sum(const Window& window, const ByteFilter& filter, const ByteImages& images,
                          int64_t pixel, int64_t output) {
  const Shape position = output_position(window, pixel);
  const int64_t group = output / (filter.outputs / filter.groups);
  int32_t sum = 0;
  for (int64_t tap = 0; tap < filter.taps; ++tap) {
    const int64_t row = window[0].source(position[0], tap / window[1].kernel);
    const int64_t column = window[1].source(position[1], tap % window[1].kernel);
    if (!window[0].is_inside(row) || !window[1].is_inside(column)) continue;
    const int64_t source =
        (pixel / output_pixels(window) * window[0].input + row) * window[1].input + column;
    for (int64_t input = 0; input < filter.group_inputs; ++input) {
      const uint8_t x = images.data[(source * filter.groups + group) * filter.group_inputs + input];
      const uint8_t w = filter.data[(output * filter.group_inputs + input) * filter.taps + tap];
      sum += (number(x, images.is_signed) - images.zero_point) *
             (number(w, filter.is_signed) - filter.zero_points[output]);
    }
  }
  return sum;
}

void check_integer_convolution(const Window& window, int64_t inputs, int64_t outputs,
                               int64_t groups, bool is_signed) {
  const int64_t taps = tap_count(window);
  const std::vector<uint8_t> x = random_bytes(2 * input_pixels(window) * inputs, 1);
  const std::vector<uint8_t> w = random_bytes(outputs * inputs / groups * taps, 2);
  std::vector<int32_t> zeros(outputs, is_signed ? 128 : 0);
  zeros.back() = 9;
  const ByteFilter filter = {w.data(), !is_signed, outputs,     inputs / groups,
                             taps,     groups,     zeros.data()};
  const ByteImages images = {x.data(), is_signed, is_signed ? -7 : 200, 2};
  std::vector<int32_t> expected(2 * output_pixels(window) * outputs);
  for (int64_t at = 0; at < std::ssize(expected); ++at)
    expected[at] = plain_integer_sum(window, filter, images, at / outputs, at % outputs);
  for_each_isa([&] {
    const IntegerConvolution convolution(filter, true, &window);
    for (const Threads threads : {Threads(), Threads(3)}) {
      const Array<uint8_t> scratch(convolution.scratch_size(window, 2, threads));
      std::vector<int32_t> sums(expected.size());
      convolution.run(window, images, {.data = sums.data(), .row_stride = outputs}, scratch.data(),
                      threads);
      EXPECT_EQ(sums, expected);
    }
  });
}

TEST(IntegerConvolution, MatchesPlainSums) {
  const Window spread = {{13, 7, 3, 2, 1, 1, 1}, {17, 16, 2, 1, 2, 0, 1}};
  const Window pointwise = {{5, 5}, {7, 7}};
  const Window long_lines = {{4, 3, 2, 1, 2, 1, 0}, {599, 299, 5, 2, 1, 1, 2}};
  for (const Window& window : {spread, pointwise, long_lines}) {
    for (const bool is_signed : {false, true}) {
      check_integer_convolution(window, 3, 70, 1, is_signed);
      check_integer_convolution(window, 17, 13, 1, is_signed);
      check_integer_convolution(window, 12, 9, 3, is_signed);
      check_integer_convolution(window, 24, 48, 12, is_signed);
      check_integer_convolution(window, 67, 67, 67, is_signed);
    }
  }
}

}  // namespace
}  // namespace sard::kernels

#include "kernels/conv/integer_convolution.h"

#include <numeric>

#include "kernels/integer_testing.h"

namespace sard::kernels {
namespace {

int32_t plain_integer_sum(const Window& window, const ByteFilter& filter, const ByteImages& images,
                          int64_t pixel, int64_t output) {
  const Shape position = output_position(window, pixel);
  const int64_t group = output / (filter.outputs / filter.groups);
  int32_t sum = 0;
  for (int64_t tap = 0; tap < filter.taps; ++tap) {
    int64_t source = pixel / output_pixels(window);
    bool is_inside = true;
    for (int64_t axis = 0, taps = filter.taps; axis < window.rank(); ++axis) {
      taps /= window[axis].kernel;
      const int64_t at = window[axis].source(position[axis], tap / taps % window[axis].kernel);
      is_inside &= window[axis].is_inside(at);
      source = source * window[axis].input + at;
    }
    for (int64_t input = 0; is_inside && input < filter.group_inputs; ++input) {
      const uint8_t x = images.data[(source * filter.groups + group) * filter.group_inputs + input];
      const uint8_t w = filter.data[(output * filter.group_inputs + input) * filter.taps + tap];
      sum += (number(x, images.is_signed) - images.zero_point) *
             (number(w, filter.is_signed) - filter.zero_points[output]);
    }
  }
  return sum;
}

void check_sums(const ByteFilter& filter, const ByteImages& images) {
  const Window& window = *filter.window;
  std::vector<int32_t> bias(filter.outputs);
  std::iota(bias.begin(), bias.end(), -5);
  std::vector<int32_t> expected(images.batch * output_pixels(window) * filter.outputs);
  for (int64_t at = 0; at < std::ssize(expected); ++at) {
    const int64_t output = at % filter.outputs;
    expected[at] =
        plain_integer_sum(window, filter, images, at / filter.outputs, output) + bias[output];
  }
  for_each_isa([&] {
    const IntegerConvolution convolution(filter);
    for (const Threads threads : {Threads(), Threads(3)}) {
      const Array<uint8_t> scratch(convolution.scratch_size(window, images.batch, threads));
      std::vector<int32_t> sums(expected.size());
      convolution.run(window, images,
                      {.data = sums.data(), .row_stride = filter.outputs, .bias = bias.data()},
                      scratch.data(), threads);
      EXPECT_EQ(sums, expected);
    }
  });
}

void check_integer_convolution(const Window& window, int64_t inputs, int64_t outputs,
                               int64_t groups, bool is_signed, bool knows_image = true) {
  const int64_t taps = tap_count(window);
  const std::vector<uint8_t> x = random_bytes(2 * input_pixels(window) * inputs, 1);
  const std::vector<uint8_t> w = random_bytes(outputs * inputs / groups * taps, 2);
  std::vector<int32_t> zeros(outputs, is_signed ? 128 : 0);
  if (groups % 2 != 0) zeros.back() += 9;
  check_sums({w.data(), !is_signed, outputs, inputs / groups, taps, groups, zeros.data(), window,
              knows_image},
             {x.data(), is_signed, is_signed ? -7 : 200, 2});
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
      check_integer_convolution(window, 40, 40, 10, is_signed);
      check_integer_convolution(window, 96, 96, 6, is_signed);
    }
  }
}

TEST(IntegerConvolution, DepthwiseOfAnyChannelsAndWindow) {
  const WindowAxis five = {16, 16, 5, 1, 1, 2, 2};
  const WindowAxis halving = {15, 8, 3, 2, 1, 1, 1};
  const WindowAxis mostly_padding = {2, 4, 3, 3, 4, 9, 7};
  for (const Window& window :
       {Window{five, five}, Window{halving, halving}, Window{mostly_padding, mostly_padding},
        Window{{3, 3, 3, 1, 1, 1, 1}, halving, {300, 298, 2, 1, 2}}}) {
    for (const int64_t channels : {2, 24, 64, 72, 200}) {
      check_integer_convolution(window, channels, channels, channels, false);
      check_integer_convolution(window, channels, channels, channels, true);
    }
  }
}

TEST(IntegerConvolution, SkipsLinesOfTapsInThePadding) {
  const WindowAxis wide = {20, 20, 3, 1, 12, 12, 12};
  for (const Window& window : {Window{wide, wide}, Window{{9, 5, 3, 2, 4, 4, 4}, {5, 5}}}) {
    check_integer_convolution(window, 19, 70, 1, false);
    check_integer_convolution(window, 6, 9, 3, true);
  }
}

TEST(IntegerConvolution, JoinsPixelsOfFewOutputs) {
  for (const Window& window : {Window{{6, 6, 3, 1, 1, 1, 1}, {96, 96, 9, 1, 1, 4, 4}},
                               Window{{3, 1, 3}, {24, 12, 3, 2, 1, 1, 0}}}) {
    check_integer_convolution(window, 32, 3, 1, false);
    check_integer_convolution(window, 1, 16, 1, true);
  }
}

TEST(IntegerConvolution, WinogradIsExact) {
  const WindowAxis padded = {13, 13, 3, 1, 1, 1, 1};
  const WindowAxis dilated = {11, 10, 3, 1, 2, 2, 1};
  for (const Window& window : {Window{padded, dilated}, Window{{3, 1, 3}, {7, 5, 3}},
                               Window{{2, 2, 3, 1, 1, 1, 1}, padded, padded}}) {
    for (const bool is_signed : {false, true}) {
      check_integer_convolution(window, 17, 83, 1, is_signed, false);
      check_integer_convolution(window, 70, 16, 1, is_signed, false);
    }
  }
}

TEST(IntegerConvolution, WinogradTakesOnlySumsThatFit) {
  const Window window = {{6, 4, 3}, {6, 4, 3}};
  const std::vector<int32_t> zeros(16, 0);
  // 114 channels of -128 times 255 are the most that 26 bits hold.
  for (const int64_t inputs : {114, 115}) {
    const std::vector<uint8_t> w(16 * inputs * 9, 0x80);
    const std::vector<uint8_t> x(36 * inputs, 0xFF);
    const ByteFilter filter = {w.data(), true, 16, inputs, 9, 1, zeros.data(), window};
    EXPECT_EQ(IntegerWinograd::make(filter).has_value(),
              inputs == 114 && has_cpu_features(kWordDot));
    check_sums(filter, {x.data(), false, 0, 1});
  }
}

}  // namespace
}  // namespace sard::kernels

#include "kernels/conv/convolution.h"

#include "kernels/testing.h"

namespace sard::kernels {
namespace {

struct Case {
  int64_t batch;
  int64_t inputs;
  int64_t outputs;
  int64_t groups;
  Window window;
};

WindowAxis axis(int64_t input, int64_t kernel, int64_t stride = 1, int64_t pad = 0,
                int64_t dilation = 1) {
  const int64_t output = (input + 2 * pad - (kernel - 1) * dilation - 1) / stride + 1;
  return {input, output, kernel, stride, dilation, pad, pad};
}

// The input pixel that a tap of an output pixel reads, or -1.
int64_t source_pixel(const Window& window, int64_t pixel, int64_t tap) {
  int64_t source = 0;
  int64_t step = 1;
  for (int index = window.rank() - 1; index >= 0; --index) {
    const WindowAxis& along = window[index];
    const int64_t at = along.source(pixel % along.output, tap % along.kernel);
    if (!along.is_inside(at)) return -1;
    source += at * step;
    step *= along.input;
    pixel /= along.output;
    tap /= along.kernel;
  }
  return source;
}

std::vector<float> plain_convolution(const Filter& filter, int64_t batch, const float* input,
                                     const Epilogue& epilogue) {
  const int64_t pixels = output_pixels(filter.window);
  const int64_t taps = tap_count(filter.window);
  std::vector<float> result(batch * pixels * filter.outputs);
  for (int64_t index = 0; index < std::ssize(result); ++index) {
    const int64_t output = index % filter.outputs;
    const int64_t pixel = index / filter.outputs;
    double sum = epilogue.bias != nullptr ? epilogue.bias[output] + epilogue.addend[index] : 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t source = source_pixel(filter.window, pixel % pixels, tap);
      if (source < 0) continue;
      const float* x = input +
                       (pixel / pixels * input_pixels(filter.window) + source) * filter.inputs +
                       output / filter.group_outputs() * filter.group_inputs();
      for (int64_t channel = 0; channel < filter.group_inputs(); ++channel)
        sum += x[channel] * filter.data[(output * filter.group_inputs() + channel) * taps + tap];
    }
    result[index] = static_cast<float>(sum);
  }
  activate(epilogue.activation, result.data(), result.data(), std::ssize(result));
  return result;
}

void expect_output(const Convolution& convolution, const Case& shape, const float* input,
                   const Epilogue& epilogue, const std::vector<float>& expected, float tolerance) {
  const auto run = [&](Threads threads) {
    std::vector<float> output(expected.size(), NAN);
    const int64_t size = convolution.scratch_size(shape.window, shape.batch, threads);
    const Array<float> scratch(size + 1, NAN);
    convolution.run(
        {shape.window, shape.batch, input, output.data(), epilogue, scratch.data(), threads});
    EXPECT_TRUE(std::isnan(scratch[size]));
    return output;
  };
  const std::vector<float> alone = run(Threads(1));
  EXPECT_TRUE(all_close(alone, expected, tolerance));
  EXPECT_TRUE(all_close(run(Threads(3)), alone, 0));
}

template <class Method>
void check(std::unique_ptr<Method> (*make)(const Filter&), const Case& shape, float tolerance,
           Precision precision = Precision::kFloat) {
  const Window& window = shape.window;
  SCOPED_TRACE(testing::Message() << shape.inputs << " to " << shape.outputs << " channels, width "
                                  << window.back().input << ", kernel " << window.back().kernel);
  const int64_t depth = shape.inputs / shape.groups * tap_count(window);
  const float bound = 1 / std::sqrt(static_cast<float>(depth));
  const auto weights = random_floats(shape.outputs * depth, 1, -bound, bound);
  const auto input = random_floats(shape.batch * input_pixels(window) * shape.inputs, 2);
  const auto bias = random_floats(shape.outputs, 3);
  const auto addend = random_floats(shape.batch * output_pixels(window) * shape.outputs, 4);
  const Filter filter = {weights.data(), shape.outputs, shape.inputs,
                         shape.groups,   window,        precision};
  using Kind = Activation::Kind;
  for (const Epilogue& epilogue :
       {Epilogue{}, Epilogue{bias.data(), addend.data(), shape.outputs, {Kind::kClamp, 0, 1}},
        Epilogue{bias.data(), addend.data(), shape.outputs, {Kind::kSwish, 1}}}) {
    const std::vector<float> expected =
        plain_convolution(filter, shape.batch, input.data(), epilogue);
    for_each_isa([&] {
      if (precision == Precision::kFloat || rounding_for(precision) != Rounding::kNone)
        expect_output(*make(filter), shape, input.data(), epilogue, expected, tolerance);
    });
  }
}

TEST(Convolution, Im2colAndIndirectMatchPlainSums) {
  for (const Case& shape : {
           Case{2, 3, 17, 1, {axis(23, 7, 2, 3), axis(29, 7, 2, 3)}},
           Case{1, 3, 8, 1, {axis(19, 3, 2, 1), axis(20, 3, 2, 1)}},
           Case{2, 13, 70, 1, {axis(5, 1), axis(7, 1)}},
           Case{1, 12, 10, 2, {axis(5, 1), axis(7, 1)}},
           Case{1, 9, 5, 1, {axis(9, 1, 2), axis(8, 1, 2)}},
           Case{2, 6, 9, 3, {axis(9, 3, 1, 4, 2), axis(8, 2, 3, 1, 3)}},
           Case{1, 90, 130, 1, {axis(4, 3, 1, 1), axis(5, 3, 1, 1)}},
           Case{2, 100, 140, 2, {axis(9, 1), axis(7, 1)}},
           Case{3, 5, 4, 1, {axis(301, 5, 1, 2)}},
           Case{2, 2, 3, 1, {axis(4, 2), axis(5, 3, 2, 1), axis(3, 3, 1, 2)}},
       }) {
    check(make_im2col_convolution, shape, 1e-5F);
    check(make_indirect_convolution, shape, 1e-5F);
  }
}

TEST(Convolution, LongLinesMatchPlainSums) {
  for (const int64_t outputs : {1, 5, 12, 16, 24, 43, 64}) {
    check(make_indirect_convolution, {2, 3, outputs, 1, {axis(5, 7, 2, 3), axis(97, 7, 2, 3)}},
          1e-5F);
    check(make_indirect_convolution, {1, 9, outputs, 1, {axis(493, 5, 1, 20, 3)}}, 1e-5F);
  }
  check(make_indirect_convolution, {1, 4, 9, 1, {axis(2, 2, 1, 3), axis(3, 3, 1, 30)}}, 1e-5F);
  check(make_indirect_convolution, {1, 7, 8, 1, {axis(2, 2), axis(3, 1, 2), axis(100, 1, 2)}},
        1e-5F);
}

TEST(Convolution, NarrowGroupsAndFewOutputsMatchPlainSums) {
  for (const int64_t width : {1, 2, 4, 8, 16, 24}) {
    check(make_indirect_convolution, {2, 48, 48, 48 / width, {axis(9, 3, 2, 1), axis(7, 3, 1, 1)}},
          1e-5F);
  }
  for (const int64_t outputs : {1, 2, 3, 4})
    check(make_indirect_convolution, {1, 208, outputs, 1, {axis(8, 7, 1, 3), axis(9, 7, 1, 3)}},
          1e-5F);
}

TEST(Convolution, PixelsMayHaveFewTapsInsideOrNone) {
  for (const int64_t dilation : {5, 9, 30}) {
    const WindowAxis dilated = axis(9, 3, 1, dilation + 3, dilation);
    check(make_indirect_convolution, {3, 150, 70, 1, {dilated, dilated}}, 1e-5F);
  }
}

TEST(Convolution, TransposedMatchesPlainSums) {
  for (const Case& shape : {
           Case{2, 5, 19, 1, {axis(4001, 8, 4, 2)}},
           Case{1, 50, 33, 1, {axis(150, 3, 2, 1), axis(21, 4, 2, 1)}},
           Case{2, 3, 1, 1, {axis(9, 2, 5, 3, 2), axis(8, 3, 1, 0, 3), axis(7, 2, 3)}},
       }) {
    const Window& window = shape.window;
    const int64_t taps = tap_count(window);
    const auto weights = random_floats(shape.inputs * shape.outputs * taps, 1, -0.2F, 0.2F);
    const auto input = random_floats(shape.batch * output_pixels(window) * shape.inputs, 2);
    const auto bias = random_floats(shape.outputs, 3);
    const auto addend = random_floats(shape.batch * input_pixels(window) * shape.outputs, 4);
    std::vector<float> expected = addend;
    for (int64_t at = 0; at < std::ssize(input) * taps; ++at) {
      const int64_t pixel = at / taps / shape.inputs;
      const int64_t target = source_pixel(window, pixel % output_pixels(window), at % taps);
      const int64_t place = pixel / output_pixels(window) * input_pixels(window) + target;
      for (int64_t output = 0; target >= 0 && output < shape.outputs; ++output) {
        expected[place * shape.outputs + output] +=
            input[at / taps] *
            weights[(at / taps % shape.inputs * shape.outputs + output) * taps + at % taps];
      }
    }
    for (size_t at = 0; at < expected.size(); ++at)
      expected[at] = std::tanh(expected[at] + bias[at % shape.outputs]);
    const Epilogue epilogue = {
        bias.data(), addend.data(), shape.outputs, {Activation::Kind::kTanh}};
    const Filter filter = {weights.data(), shape.outputs, shape.inputs, 1, window};
    for_each_isa([&] {
      expect_output(*make_transposed_convolution(filter), shape, input.data(), epilogue, expected,
                    1e-5F);
    });
  }
}

TEST(Convolution, DepthwiseMatchesPlainSums) {
  for (const int64_t channels : {1, 3, 16, 37}) {
    for (const int64_t kernel : {1, 2, 3, 5, 7}) {
      for (const int64_t stride : {1, 2, 3}) {
        const WindowAxis across = axis(13 + channels % 5, kernel, stride, kernel / 2);
        check(make_depthwise_convolution,
              {2, channels, channels, channels, {axis(3, 3, 2, 1), across}}, 1e-5F);
      }
    }
  }
  for (const int64_t stride : {1, 2}) {
    check(make_depthwise_convolution, {1, 19, 19, 19, {axis(7, 5, 1, 5), axis(2, 5, stride, 6)}},
          1e-5F);
  }
  check(make_depthwise_convolution, {1, 20, 20, 20, {axis(6, 3, 1, 7, 2), axis(9, 3, 1, 2, 2)}},
        1e-5F);
  check(make_depthwise_convolution, {1, 70, 70, 70, {axis(1100, 3, 1, 1)}}, 1e-5F);
  check(make_depthwise_convolution, {2, 9, 9, 9, {axis(3, 2), axis(4, 3, 1, 1), axis(5, 3)}},
        1e-5F);
}

void check_separable(int64_t inputs, int64_t channels, int64_t outputs, const Window& window) {
  const int64_t batch = 2;
  const auto first = random_floats(channels * inputs, 1, -0.3F, 0.3F);
  const auto middle = random_floats(channels * tap_count(window), 2, -0.3F, 0.3F);
  const auto last = random_floats(outputs * channels, 3, -0.2F, 0.2F);
  const auto bias = random_floats(channels + outputs + 2, 4);
  const auto input =
      random_floats(batch * input_pixels(window) * (inputs > 0 ? inputs : channels), 5);
  const auto addend = random_floats(batch * output_pixels(window) * std::max(channels, outputs), 6);
  const std::vector<float> zeros(batch * (input_pixels(window) + output_pixels(window)) * channels);
  const Activation clamp = {Activation::Kind::kClamp, 0, 1};
  const Activation swish = {Activation::Kind::kSwish, 1};
  Separable parts = {.after_expansion = {&bias[1], swish},
                     .filter = {middle.data(), channels, channels, channels, window},
                     .before_projection = {&bias[2], clamp}};
  const Epilogue epilogue = {bias.data(), addend.data(), outputs > 0 ? outputs : channels, swish};
  std::vector<float> expected = input;
  if (inputs > 0) {
    parts.expansion = MatrixView::dense(first.data(), channels, inputs).transposed();
    expected =
        plain_convolution({first.data(), channels, inputs, 1, {axis(input_pixels(window), 1)}},
                          batch, input.data(), {&bias[1], zeros.data(), channels, swish});
  }
  const Epilogue inner = {&bias[2], zeros.data(), channels, clamp};
  expected =
      plain_convolution(parts.filter, batch, expected.data(), outputs > 0 ? inner : epilogue);
  if (outputs > 0) {
    parts.projection = MatrixView::dense(last.data(), outputs, channels).transposed();
    expected =
        plain_convolution({last.data(), outputs, channels, 1, {axis(output_pixels(window), 1)}},
                          batch, expected.data(), epilogue);
  }
  for_each_isa([&] {
    expect_output(*make_separable_convolution(parts), {batch, 0, 0, 0, window}, input.data(),
                  epilogue, expected, 1e-5F);
  });
}

// The large images exceed a second-level cache of 2 MB, and so go by lines.
TEST(Convolution, SeparableMatchesPlainSums) {
  for (const auto& [inputs, outputs] : {std::pair(5, 0), {0, 7}, {5, 7}}) {
    check_separable(inputs, 37, outputs, {axis(6, 3, 1, 1), axis(7, 3, 1, 1)});
    check_separable(inputs, 37, outputs, {axis(121, 3, 2, 1), axis(99, 3, 2, 1)});
  }
  check_separable(50, 70, 65, {axis(5, 5, 1, 2), axis(9, 5, 1, 2)});
  check_separable(50, 70, 65, {axis(190, 3, 7, 9, 2), axis(37, 3, 1, 1)});
}

TEST(Convolution, WinogradMatchesPlainSums) {
  for (const Case& shape : {
           Case{1, 16, 16, 1, {axis(1, 3, 1, 1), axis(3, 3)}},
           Case{2, 35, 67, 1, {axis(15, 3, 1, 1), axis(11, 3, 1, 1)}},
           Case{1, 33, 70, 1, {axis(18, 3), axis(13, 3, 1, 2)}},
           Case{1, 67, 70, 1, {axis(22, 3, 1, 3, 3), axis(15, 3, 1, 2, 2)}},
           Case{2, 16, 17, 1, {axis(27, 3, 1, 1), axis(24, 3, 1, 1)}},
           Case{2, 19, 49, 1, {axis(7, 3, 2, 1), axis(8, 3, 1, 1), axis(11, 3, 1, 1)}},
           Case{1, 33, 40, 1, {axis(3, 1), axis(8, 3, 1, 1), axis(11, 3, 1, 1)}},
       }) {
    EXPECT_EQ(winograd_pays(shape.window, shape.inputs, shape.outputs), shape.outputs > 16);
    check(make_winograd_convolution, shape, 2e-5F);
    check(make_rounded_winograd_convolution, shape, 2e-3F, Precision::kFast);
  }
}

TEST(Convolution, ImplicitGemmMatchesPlainSums) {
  for (const Case& shape : {
           Case{2, 17, 9, 1, {axis(23, 7, 2, 3), axis(29, 7, 2, 3)}},
           Case{1, 131, 70, 1, {axis(4, 3, 1, 1), axis(5, 3, 1, 1)}},
           Case{2, 16, 33, 1, {axis(9, 3, 1, 4, 2), axis(8, 2, 3, 1, 3)}},
           Case{1, 20, 8, 1, {axis(2, 2, 1, 3), axis(3, 3, 1, 30)}},
           Case{3, 35, 17, 1, {axis(1201, 5, 1, 20, 3)}},
           Case{1, 16, 10, 1, {axis(61, 1, 1, 1), axis(47, 7, 1, 3)}},
           Case{2, 18, 12, 1, {axis(4, 2), axis(5, 3, 2, 1), axis(3, 3, 1, 2)}},
       }) {
    check(make_implicit_gemm_convolution, shape, 3e-4F, Precision::kFast);
    check(make_implicit_gemm_convolution, shape, 1e-2F, Precision::kBfloat16);
  }
}

}  // namespace
}  // namespace sard::kernels

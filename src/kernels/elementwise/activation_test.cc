#include "kernels/elementwise/activation.h"

#include "kernels/elementwise/map_testing.h"

namespace sard::kernels {
namespace {

using Kind = Activation::Kind;

FloatMap kernel(Activation activation) {
  return [=](const float* x, float* y, int64_t count) { activate(activation, x, y, count); };
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

TEST(Activation, PiecewiseLinearOnes) {
  check_map("identity", kernel({}), [](double x) { return x; });
  check_map("clamp", kernel({Kind::kClamp, -1, 6}),
            [](double x) { return std::clamp(x, -1., 6.); });
  check_map("crossed bounds", kernel({Kind::kClamp, 2, 1}),
            [](double x) { return std::isnan(x) ? x : 1; });
  check_map("leaky", kernel({Kind::kLeakyRelu, 0.25F}), [](double x) { return x < 0 ? x / 4 : x; });
  check_map("hard sigmoid", kernel({Kind::kHardSigmoid, 0.25F, 0.5F}),
            [](double x) { return std::clamp(x / 4 + 0.5, 0., 1.); }, {.relative = 1.2e-7});
  check_map("hard swish", kernel({Kind::kHardSwish, 0.25F, 0.5F}),
            [](double x) { return x * std::clamp(x / 4 + 0.5, 0., 1.); }, {2.4e-7, 1e-44});
}

template <int kAlpha>
double swish(double x) {
  return x * sigmoid(kAlpha * x);
}

TEST(Activation, SmoothOnes) {
  check_map("sigmoid", kernel({Kind::kSigmoid}), sigmoid, {1e-6, 2e-38});
  check_map("swish", kernel({Kind::kSwish, 1}), swish<1>, {1e-6, 1e-36});
  check_map("swish", kernel({Kind::kSwish, 2}), swish<2>, {1e-6, 1e-36});
  check_map("swish", kernel({Kind::kSwish, -1}), swish<-1>, {1e-6, 1e-36});
  check_map("tanh", kernel({Kind::kTanh}), [](double x) { return std::tanh(x); }, {5e-7, 1e-44});
}

double gelu(double x) { return x / 2 * std::erfc(-x / std::sqrt(2.0)); }
double gelu_tanh(double x) { return x * sigmoid(1.5957691216057308 * (x + 0.044715 * x * x * x)); }

TEST(Activation, Gelu) {
  // The second bound is for the small results of negative numbers.
  for (const ErrorBound bound : {ErrorBound{6e-7, 5e-7}, ErrorBound{2e-4, 2e-9}}) {
    check_map("exact", kernel({Kind::kGelu}), gelu, bound);
    check_map("tanh", kernel({Kind::kGeluTanh}), gelu_tanh, bound);
  }
}

TEST(Activation, RowsLeaveTheirGapsAlone) {
  for_each_isa([] {
    for (const int64_t columns : {1, 19, 23}) {
      std::vector<float> data = random_floats(int64_t{5} * 23, 3);
      std::vector<float> expected = data;
      for (int64_t index = 0; index < std::ssize(data); ++index) {
        if (index % 23 < columns) expected[index] = std::clamp(data[index], 0.0F, 0.5F);
      }
      activate_rows({Kind::kClamp, 0, 0.5F}, data.data(), 5, columns, 23);
      EXPECT_EQ(data, expected);
    }
  });
}

}  // namespace
}  // namespace sard::kernels

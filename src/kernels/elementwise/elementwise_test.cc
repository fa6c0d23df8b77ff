#include "kernels/elementwise/elementwise.h"

#include <array>

#include "kernels/elementwise/map_testing.h"

namespace sard::kernels {
namespace {

FloatMap kernel(Unary function) {
  return [=](const float* x, float* y, int64_t count) { apply_unary(function, x, y, count); };
}

TEST(Unary, CorrectlyRoundedOnes) {
  check_map("abs", kernel(Unary::kAbs), ::fabs);
  check_map("negate", kernel(Unary::kNegate), [](double x) { return -x; });
  check_map("square", kernel(Unary::kSquare), [](double x) { return x * x; });
  check_map("sqrt", kernel(Unary::kSqrt), ::sqrt);
  check_map("reciprocal", kernel(Unary::kReciprocal), [](double x) { return 1 / x; });
  check_map("floor", kernel(Unary::kFloor), ::floor);
  check_map("ceil", kernel(Unary::kCeil), ::ceil);
  check_map("round", kernel(Unary::kRound), ::nearbyint);
}

TEST(Unary, ApproximatedOnes) {
  check_map("cube", kernel(Unary::kCube), [](double x) { return x * x * x; }, {1.2e-7, 2e-45});
  check_map("exp", kernel(Unary::kExp), ::exp, {5e-7, 2e-38});
  check_map("log", kernel(Unary::kLog), ::log, {5e-7});
  check_map("erf", kernel(Unary::kErf), ::erf, {5e-7, 1e-44});
  check_map("sin", kernel(Unary::kSin), ::sin, {5e-7, 1e-10});
  check_map("cos", kernel(Unary::kCos), ::cos, {5e-7, 1e-10});
  check_map("softplus", kernel(Unary::kSoftplus),
            [](double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); },
            {1e-6, 2e-38});
  check_map("mish", kernel(Unary::kMish),
            [](double x) { return x * std::tanh(std::log1p(std::exp(x))); }, {1e-6, 2e-36});
}

template <int kSixteenths, int kThirds = 0>
void check_power() {
  static constexpr float kExponent = kSixteenths / 16.0F + kThirds / 3.0F;
  check_map(
      "power", [](const float* x, float* y, int64_t count) { apply_power(kExponent, x, y, count); },
      [](double x) { return std::pow(x, double{kExponent}); }, {1e-6, 2e-45});
}

TEST(Unary, Powers) {
  check_power<0>();
  check_power<16>();
  check_power<-12>();
  check_power<0, 1>();
  check_power<0, 23>();
  check_power<-80>();
  check_power<0, 100>();
}

TEST(Unary, ExponentialUnit) {
  check_map(
      "unit",
      [](const float* x, float* y, int64_t count) {
        apply_exponential_unit({0.5F, 3, 2}, x, y, count);
      },
      [](double x) { return x > 0 ? x / 2 : 3 * std::expm1(2 * x); }, {3e-6, 1e-44});
}

float combine(Binary function, float a, float b) {
  switch (function) {
    case Binary::kAdd: return a + b;
    case Binary::kSubtract: return a - b;
    case Binary::kMultiply: return a * b;
    case Binary::kDivide: return a / b;
    case Binary::kMinimum: return std::isnan(b) ? b : std::min(a, b);
    case Binary::kMaximum: return std::isnan(b) ? b : std::max(a, b);
    case Binary::kLeakyRelu: return a < 0 ? a * b : a;
  }
  return 0;
}

std::vector<float> operand(int64_t count, uint32_t seed) {
  std::vector<float> values = random_floats(count, seed);
  const std::array<float, 4> specials = {kNan, kInfinity, 0, -kInfinity};
  for (int64_t index = seed; index < count; index += 2 + seed) values[index] = specials[index % 4];
  return values;
}

// `repeated` is the operand that repeats, if it is 0 or 1. The other one is overwritten.
void check_block(Binary function, int64_t columns, int repeated) {
  constexpr int64_t kRows = 3;
  std::array<std::vector<float>, 2> data = {operand(kRows * columns + 1, 1),
                                            operand(kRows * columns + 1, 3)};
  std::vector<float>& output = data[repeated == 0 ? 1 : 0];
  std::vector<float> expected = output;
  for (int64_t index = 0; index < kRows * columns; ++index) {
    expected[index] = combine(function, data[0][repeated == 0 ? index / columns : index],
                              data[1][repeated == 1 ? index / columns : index]);
  }
  std::array<BlockOperand, 2> operands;
  for (const int side : {0, 1}) {
    operands[side] = {data[side].data(), repeated == side ? 1 : columns, repeated == side};
  }
  binary_loop(function)(operands.data(), output.data(), kRows, columns);
  EXPECT_TRUE(all_close(output, expected, 0)) << columns << " columns, " << repeated << " repeats";
}

TEST(Binary, EveryWidthAndRepetitionInPlace) {
  for_each_isa([] {
    for (int function = 0; function <= static_cast<int>(Binary::kLeakyRelu); ++function) {
      for (int64_t columns = 1; columns < 70; ++columns) {
        for (const int repeated : {-1, 0, 1}) {
          check_block(static_cast<Binary>(function), columns, repeated);
        }
      }
    }
  });
}

}  // namespace
}  // namespace sard::kernels

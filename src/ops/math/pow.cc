#include <array>
#include <cmath>
#include <utility>

#include "ops/common/binary_operator.h"
#include "tensor/convert.h"

namespace sard::ops::pow_op {

struct Power {
  template <class Base, class Exponent>
  Base operator()(Base base, Exponent exponent) const {
    if constexpr (std::is_integral_v<Exponent>) {
      // Repeated squaring is exact where a double is not.
      const bool negative = std::cmp_less(exponent, 0);
      if (negative) require_divisor(base);
      if (negative && base != 1 && base != -1) return 0;
      Base result = 1;
      for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1) {
        if ((bits & 1) != 0) result = wrapping_multiply(result, base);
        base = wrapping_multiply(base, base);
      }
      return result;
    } else {
      return convert_number<Base>(std::pow(base, exponent));
    }
  }
};

// The type that exponents are converted to, so that few pairs of types need a loop.
DType exponent_type(const NodeInfo& node) {
  const DType base = node.input_type(0);
  const DType exponent = node.input_type(1);
  if (kIntegerTypes.contains(base) && kIntegerTypes.contains(exponent)) {
    return exponent == DType::kUint64 ? exponent : DType::kInt64;
  }
  return base == DType::kFloat32 && exponent == base ? base : DType::kFloat64;
}

kernels::BlockLoop choose_loop(DType base, DType exponent) {
  if (exponent == DType::kFloat32) return binary_loop<Power, float>;
  return dispatch<float, double, int32_t, int64_t>(base, [&]<class Base>() -> kernels::BlockLoop {
    if constexpr (std::is_integral_v<Base>) {
      if (exponent == DType::kInt64) return binary_loop<Power, Base, int64_t>;
      if (exponent == DType::kUint64) return binary_loop<Power, Base, uint64_t>;
    }
    return binary_loop<Power, Base, double>;
  });
}

// x^(eighths / 8), as a product of x and its square roots.
void multiply_out(int eighths, const float* x, float* z, int64_t count) {
  constexpr int64_t kTile = 1024;
  alignas(kBufferAlignment) std::array<float, kTile> root;
  alignas(kBufferAlignment) std::array<float, kTile> power;
  for (int64_t first = 0; first < count; first += kTile) {
    const int64_t size = std::min(kTile, count - first);
    std::fill_n(power.data(), size, 1.0F);
    const float* factor = x + first;
    for (int left = eighths, share = 8; left > 0; share /= 2) {
      if (share < 8) {
        kernels::apply_unary(kernels::Unary::kSqrt, factor, root.data(), size);
        factor = root.data();
      }
      for (; left >= share; left -= share)
        kernels::apply_binary(kernels::Binary::kMultiply, power.data(), factor, power.data(), size);
    }
    // The roots of -0 and of -infinity differ from their fractional powers.
    for (int64_t at = 0; eighths % 8 != 0 && at < size; ++at) {
      if (std::signbit(x[first + at])) power[at] = std::pow(x[first + at], eighths / 8.0F);
    }
    std::copy_n(power.data(), size, z + first);
  }
}

// With a small exponent, the kernel goes through a logarithm, and would miss a power that is a
// float exactly, such as 3^5 or 9^1.5. Other than for powers of two, that takes a multiple of 1/8.
void raise_all(float exponent, const float* x, float* z, int64_t count) {
  const float eighths = exponent * 8;
  if (exponent > 0 && exponent <= 8 && eighths == std::floor(eighths) &&
      !kernels::power_function(exponent))
    return multiply_out(static_cast<int>(eighths), x, z, count);
  kernels::apply_power(exponent, x, z, count);
}

class Pow final : public BinaryOperator {
 public:
  explicit Pow(const NodeInfo& node)
      : BinaryOperator(node, choose_loop(node.input_type(0), exponent_type(node))),
        exponent_type_(exponent_type(node)) {}

  void prepare(PrepareContext& context) const override {
    auto& state = context.state<State>();
    state.plan.prepare(context.output(0),
                       {context.input(0), {right_shape(context), exponent_type_}});
    if (context.input(1).type() != exponent_type_) {
      state.exponents = context.reserve<uint64_t>(context.input(1).size());
    }
  }

  void run(RunContext& context) const override {
    const Tensor& x = context.input(0);
    const Tensor& y = context.input(1);
    Tensor& z = context.output(0);
    if (x.type() == DType::kFloat32 && y.size() == 1) {
      const double exponent = to_double(y, "Y");
      if (const auto narrow = static_cast<float>(exponent); narrow == exponent) {
        return context.threads().for_range(
            z.size(), kStreamingGrain, [&](int64_t first, int64_t last) {
              raise_all(narrow, x.data<float>() + first, z.data<float>() + first, last - first);
            });
      }
    }
    const auto& state = context.state<State>();
    const void* exponents = y.bytes();
    if (y.type() != exponent_type_) {
      exponents = context.scratch(state.exponents);
      convert_elements(y.type(), y.bytes(), exponent_type_, context.scratch(state.exponents),
                       y.size());
    }
    state.plan.run(loop(), {x.bytes(), exponents}, z.bytes(), context.threads());
  }

 private:
  struct State {
    BroadcastPlan plan;
    Scratch<uint64_t> exponents;
  };

  DType exponent_type_;
};

SARD_OPERATORS({.name = "Pow",
                .signature = "X:T, Y:T -> Z:T",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "axis:int, broadcast:int",
                .traits = kInPlace | kBroadcasts | kWidensHalves,
                .create = make<Pow>},
               {.name = "Pow",
                .since = 7,
                .signature = "X:T, Y:T1 -> Z:T",
                .types = {{{"T", kFloatTypes | kIndexTypes}, {"T1", kNumberTypes}}},
                .traits = kInPlace | kBroadcasts | kWidensHalves,
                .create = make<Pow>})

}  // namespace sard::ops::pow_op

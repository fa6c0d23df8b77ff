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
  if (exponent == DType::kFloat32) return pairwise_loop<Power, float>;
  return dispatch<float, double, int32_t, int64_t>(base, [&]<class Base>() -> kernels::BlockLoop {
    if constexpr (std::is_integral_v<Base>) {
      if (exponent == DType::kInt64) return pairwise_loop<Power, Base, int64_t>;
      if (exponent == DType::kUint64) return pairwise_loop<Power, Base, uint64_t>;
    }
    return pairwise_loop<Power, Base, double>;
  });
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
              kernels::apply_power(narrow, x.data<float>() + first, z.data<float>() + first,
                                   last - first);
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
                .traits = kInPlace | kWidensHalves,
                .create = make<Pow>},
               {.name = "Pow",
                .since = 7,
                .signature = "X:T, Y:T1 -> Z:T",
                .types = {{{"T", kFloatTypes | kIndexTypes}, {"T1", kNumberTypes}}},
                .traits = kInPlace | kWidensHalves,
                .create = make<Pow>})

}  // namespace sard::ops::pow_op

#include "ops/common/binary_operator.h"

namespace sard::ops::arithmetic_op {

using kernels::Binary;

struct Add {
  static constexpr Binary kKernel = Binary::kAdd;
  static constexpr bool kIgnoresSign = true;
  template <class T>
  T operator()(T a, T b) const {
    return wrapping_add(a, b);
  }
};

struct Sub {
  static constexpr Binary kKernel = Binary::kSubtract;
  static constexpr bool kIgnoresSign = true;
  template <class T>
  T operator()(T a, T b) const {
    return wrapping_subtract(a, b);
  }
};

struct Mul {
  static constexpr Binary kKernel = Binary::kMultiply;
  static constexpr bool kIgnoresSign = true;
  template <class T>
  T operator()(T a, T b) const {
    return wrapping_multiply(a, b);
  }
};

struct Div {
  static constexpr Binary kKernel = Binary::kDivide;
  template <class T>
  T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      require_divisor(b);
      if (std::is_signed_v<T> && b == static_cast<T>(-1)) return wrapping_negate(a);
    }
    return static_cast<T>(a / b);
  }
};

SARD_OPERATORS(
    binary_operator<Add, kNumberTypes>("Add", 1), binary_operator<Add, kNumberTypes>("Add", 7),
    binary_operator<Sub, kNumberTypes>("Sub", 1), binary_operator<Sub, kNumberTypes>("Sub", 7),
    binary_operator<Mul, kNumberTypes>("Mul", 1), binary_operator<Mul, kNumberTypes>("Mul", 7),
    binary_operator<Div, kNumberTypes>("Div", 1), binary_operator<Div, kNumberTypes>("Div", 7))

}  // namespace sard::ops::arithmetic_op

// Logic on bools, and on the bits of integers.
#include "ops/common/binary_operator.h"
#include "ops/common/unary_operator.h"

namespace sard::ops::bitwise_op {

struct And {
  static constexpr bool kIgnoresSign = true;
  template <class T>
  T operator()(T a, T b) const {
    return static_cast<T>(a & b);
  }
};

struct Or {
  static constexpr bool kIgnoresSign = true;
  template <class T>
  T operator()(T a, T b) const {
    return static_cast<T>(a | b);
  }
};

struct Xor {
  static constexpr bool kIgnoresSign = true;
  template <class T>
  T operator()(T a, T b) const {
    return static_cast<T>(a ^ b);
  }
};

struct Not {
  bool operator()(bool x) const { return !x; }
  template <class T>
  T operator()(T x) const {
    return static_cast<T>(~x);
  }
};

SARD_OPERATORS(binary_operator<And, kBoolType>("And", 1), binary_operator<And, kBoolType>("And", 7),
               binary_operator<Or, kBoolType>("Or", 1), binary_operator<Or, kBoolType>("Or", 7),
               binary_operator<Xor, kBoolType>("Xor", 1), binary_operator<Xor, kBoolType>("Xor", 7),
               unary_operator<Not, kBoolType>("Not", 1, "X:T -> Y:T"),
               binary_operator<And, kIntegerTypes>("BitwiseAnd", 18),
               binary_operator<Or, kIntegerTypes>("BitwiseOr", 18),
               binary_operator<Xor, kIntegerTypes>("BitwiseXor", 18),
               unary_operator<Not, kIntegerTypes>("BitwiseNot", 18, "X:T -> Y:T"))

}  // namespace sard::ops::bitwise_op

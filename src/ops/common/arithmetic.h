// Arithmetic that is defined for every value of every element type, and dispatch on a set of types.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <type_traits>

#include "tensor/dtype.h"

namespace sard::ops {

// The type in which arithmetic on T wraps around instead of overflowing.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>,
                                    std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>, T>;

template <class T>
T wrapping_add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <class T>
T wrapping_subtract(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <class T>
T wrapping_multiply(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b));
}

template <class T>
T wrapping_negate(T x) {
  return static_cast<T>(-static_cast<Wrapping<T>>(x));
}

template <class T>
T wrapping_abs(T x) {
  if constexpr (std::is_floating_point_v<T>) return std::abs(x);
  return x > 0 ? x : std::is_signed_v<T> ? wrapping_negate(x) : x;
}

template <class T>
void require_divisor(T divisor) {
  SARD_REQUIRE(divisor != 0, "an integer is divided by zero");
}

// NaN on either side gives NaN.
template <class T>
T larger(T a, T b) {
  return a < b || (std::is_floating_point_v<T> && std::isnan(b)) ? b : a;
}

template <class T>
T smaller(T a, T b) {
  return b < a || (std::is_floating_point_v<T> && std::isnan(b)) ? b : a;
}

// log(exp(a) + exp(b)), without overflow.
inline double log_add_exp(double a, double b) {
  const double peak = larger(a, b);
  return std::isfinite(peak) ? peak + std::log1p(std::exp(-std::abs(a - b))) : peak;
}

// A generic lambda's result for the C++ type of `type`. Only the types in `kTypes` are compiled.
template <const TypeSet& kTypes, class Result, class Visitor>
Result select_for_type(DType type, const Visitor& visitor) {
  Result result{};
  const auto matches = [&]<class T>(std::type_identity<T>) {
    if constexpr (kTypes.contains(kDTypeOf<T>)) {
      if (type == kDTypeOf<T>) result = visitor.template operator()<T>();
    }
    return kTypes.contains(type) && type == kDTypeOf<T>;
  };
  const auto any_of = [&]<class... T>() { return (matches(std::type_identity<T>()) || ...); };
  if (!any_of.template operator()<float, double, int8_t, int16_t, int32_t, int64_t, uint8_t,
                                  uint16_t, uint32_t, uint64_t, bool, std::string>()) {
    fail_unsupported_type(type);
  }
  return result;
}

// How an element is read. A bool is read as a byte, since a caller's may hold any value.
template <class T>
using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;

template <class T>
decltype(auto) element_value(const Stored<T>& stored) {
  if constexpr (std::is_same_v<T, bool>) {
    return stored != 0;
  } else {
    return stored;
  }
}

inline constexpr TypeSet kBoolType = DType::kBool;

}  // namespace sard::ops

// Arithmetic on sizes that come from a model or an input.
#pragma once

#include <cstdint>

namespace sard {

[[noreturn]] void fail_overflow(int64_t left, char operation, int64_t right);

inline int64_t checked_add(int64_t left, int64_t right) {
  int64_t result = 0;
  if (__builtin_add_overflow(left, right, &result)) fail_overflow(left, '+', right);
  return result;
}

inline int64_t checked_sub(int64_t left, int64_t right) {
  int64_t result = 0;
  if (__builtin_sub_overflow(left, right, &result)) fail_overflow(left, '-', right);
  return result;
}

inline int64_t checked_mul(int64_t left, int64_t right) {
  int64_t result = 0;
  if (__builtin_mul_overflow(left, right, &result)) fail_overflow(left, '*', right);
  return result;
}

template <class... Rest>
int64_t checked_mul(int64_t first, int64_t second, int64_t third, Rest... rest) {
  return checked_mul(checked_mul(first, second), third, rest...);
}

// For `value >= 0` and `divisor > 0`.
constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

inline int64_t round_up(int64_t value, int64_t multiple) {
  return checked_mul(ceil_div(value, multiple), multiple);
}

}  // namespace sard

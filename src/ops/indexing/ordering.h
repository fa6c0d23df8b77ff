// Sorting numbers of any type through unsigned keys.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <span>
#include <type_traits>

namespace sard::ops {

template <class T>
inline constexpr uint64_t kLargestKey = ~uint64_t{0} >> (64 - 8 * sizeof(T));

// A key that orders as the number does. Both zeros are equal; so are all NaNs, which come last.
template <class T>
uint64_t order_key(T number) {
  constexpr uint64_t kSign = kLargestKey<T> / 2 + 1;
  if constexpr (std::is_floating_point_v<T>) {
    using Bits = std::conditional_t<sizeof(T) == 4, int32_t, int64_t>;
    const auto bits = static_cast<int64_t>(std::bit_cast<Bits>(number + T{0}));
    const uint64_t key = (static_cast<uint64_t>(bits) ^ (bits >> 63 | kSign)) & kLargestKey<T>;
    return std::isnan(number) ? kLargestKey<T> : key;
  } else {
    return (static_cast<uint64_t>(number) ^ (std::is_signed_v<T> ? kSign : 0)) & kLargestKey<T>;
  }
}

struct KeyedIndex {
  uint64_t key;
  int64_t index;

  bool operator<(const KeyedIndex& other) const {
    return key < other.key || (key == other.key && index < other.index);
  }
};

// Sorts entries that are in the order of their indices. `spare` has room for as many, and the
// result is in either.
std::span<KeyedIndex> sort_by_key(std::span<KeyedIndex> entries, KeyedIndex* spare);

}  // namespace sard::ops

#include "ops/common/binary_operator.h"

namespace sard::ops::mod_op {

// Has the sign of the dividend.
struct TruncatedRemainder {
  template <class T>
  T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      require_divisor(b);
      return std::is_signed_v<T> && b == static_cast<T>(-1) ? T{0} : static_cast<T>(a % b);
    } else {
      return std::fmod(a, b);
    }
  }
};

// Has the sign of the divisor.
struct FlooredRemainder {
  template <class T>
  T operator()(T a, T b) const {
    const T remainder = TruncatedRemainder()(a, b);
    if (remainder != 0) return (remainder > 0) == (b > 0) ? remainder : wrapping_add(remainder, b);
    if constexpr (std::is_floating_point_v<T>) return std::copysign(T{0}, b);
    return 0;
  }
};

std::unique_ptr<Operator> make_mod(const NodeInfo& node) {
  const int64_t fmod = node.attributes.get_int("fmod", 0);
  SARD_REQUIRE(fmod == 0 || fmod == 1, "fmod must be 0 or 1, not {}", fmod);
  return fmod == 1 ? make_binary<TruncatedRemainder, kNumberTypes>(node)
                   : make_binary<FlooredRemainder, kNumberTypes>(node);
}

SARD_OPERATORS({.name = "Mod",
                .since = 10,
                .signature = "A:T, B:T -> C:T",
                .types = {{{"T", kNumberTypes}}},
                .attributes = "fmod:int",
                .traits = kInPlace | kBroadcasts | kWidensHalves,
                .create = make_mod})

}  // namespace sard::ops::mod_op

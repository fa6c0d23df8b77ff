#include "ops/common/binary_operator.h"

namespace sard::ops::bit_shift_op {

template <class T>
bool shifts_everything_out(T amount) {
  return static_cast<std::make_unsigned_t<T>>(amount) >= 8 * sizeof(T);
}

struct ShiftLeft {
  static constexpr bool kIgnoresSign = true;
  template <class T>
  T operator()(T x, T amount) const {
    return shifts_everything_out(amount) ? T{0} : static_cast<T>(Wrapping<T>{x} << amount);
  }
};

struct ShiftRight {
  template <class T>
  T operator()(T x, T amount) const {
    if (shifts_everything_out(amount)) return static_cast<T>(x < T{0} ? -1 : 0);
    return static_cast<T>(x >> amount);
  }
};

std::unique_ptr<Operator> make_shift(const NodeInfo& node) {
  const std::string_view direction = node.attributes.get_string("direction");
  if (direction == "LEFT") return make_binary<ShiftLeft, kIntegerTypes>(node);
  SARD_REQUIRE(direction == "RIGHT", "direction must be LEFT or RIGHT, not '{}'", direction);
  return make_binary<ShiftRight, kIntegerTypes>(node);
}

SARD_OPERATORS({.name = "BitShift",
                .since = 11,
                .signature = "X:T, Y:T -> Z:T",
                .types = {{{"T", kIntegerTypes}}},
                .attributes = "direction:string",
                .traits = kInPlace,
                .create = make_shift})

}  // namespace sard::ops::bit_shift_op

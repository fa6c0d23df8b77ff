#include "ops/common/unary_operator.h"

namespace sard::ops::sign_op {

struct Sign {
  template <class T>
  T operator()(T x) const {
    return x > 0 ? T{1} : x < T{0} ? static_cast<T>(-1) : x;  // Zero and NaN stay as they are.
  }
};

SARD_OPERATORS(unary_operator<Sign, kNumberTypes>("Sign", 9, "input:T -> output:T"))

}  // namespace sard::ops::sign_op

#include "base/checked.h"

#include "base/error.h"

namespace sard {

void fail_overflow(int64_t left, char operation, int64_t right) {
  fail("a size overflows 64 bits: {} {} {}", left, operation, right);
}

}  // namespace sard

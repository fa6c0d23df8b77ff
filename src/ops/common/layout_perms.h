// The `perm` of a Transpose that leads from ONNX's order of axes to channels-last, and back.
#pragma once

#include <numeric>

#include "ir/attributes.h"

namespace sard::ops {

inline Ints channels_last_perm(int rank) {
  Ints perm(rank);
  std::iota(perm.begin() + 1, perm.end(), 2);
  perm.back() = 1;
  return perm;
}

inline Ints channels_first_perm(int rank) {
  Ints perm(rank);
  std::iota(perm.begin() + 2, perm.end(), 1);
  perm[1] = rank - 1;
  return perm;
}

}  // namespace sard::ops

// Moving elements without looking at them.
#pragma once

#include <array>

#include "base/charges.h"
#include "tensor/dtype.h"

namespace sard::ops {

// Calls the template lambda with a type that can stand in for `type` when elements are only copied.
template <class Visitor>
decltype(auto) dispatch_width(DType type, const Visitor& visitor) {
  if (type == DType::kString) return visitor.template operator()<ChargedText>();
  switch (element_size(type)) {
    case 1: return visitor.template operator()<uint8_t>();
    case 2: return visitor.template operator()<uint16_t>();
    case 4: return visitor.template operator()<uint32_t>();
    case 8: return visitor.template operator()<uint64_t>();
    default: return visitor.template operator()<std::array<uint64_t, 2>>();
  }
}

}  // namespace sard::ops

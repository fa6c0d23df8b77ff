// Conversion between element types, by the rules of ONNX's Cast.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

#include "tensor/tensor.h"

namespace sard {

enum class RoundMode : uint8_t { kUp, kDown, kNearest };

struct ConvertOptions {
  bool saturate = true;                   // for the 8-bit float types
  RoundMode round_mode = RoundMode::kUp;  // for float8e8m0
};

// Converts between any types but strings and complex numbers, which can only be copied. The ranges
// must not overlap. Floats round to the nearest, ties to even, and integers wrap around. A float
// becomes an integer by dropping its fraction; NaN becomes 0, and a float that is out of range
// stops at the limit of int32 or of the 64-bit type before it wraps.
void convert_elements(DType from, const void* input, DType to, void* output, int64_t count,
                      const ConvertOptions& options = {});

// Shares the elements if the tensor has that type already.
Tensor converted(const Tensor& tensor, DType type, const ConvertOptions& options = {});

// The only element of a tensor; `what` names it in the error.
double to_double(const Tensor& scalar, std::string_view what);

// One number of a C++ type, by the same rules.
template <class To, class From>
To convert_number(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> &&
                !std::is_same_v<To, bool>) {
    if constexpr (std::is_same_v<To, uint64_t>) {
      if (x >= 0x1p63F) return x >= 0x1p64F ? UINT64_MAX : static_cast<To>(x);
    }
    using Wide =
        std::conditional_t<(sizeof(To) < 4 || std::is_same_v<To, int32_t>), int32_t, int64_t>;
    using Limits = std::numeric_limits<Wide>;
    if (std::abs(x) < -static_cast<From>(Limits::min())) [[likely]] {
      return static_cast<To>(static_cast<Wide>(x));
    }
    return static_cast<To>(x > 0 ? Limits::max() : x < 0 ? Limits::min() : 0);
  } else {
    return static_cast<To>(x);
  }
}

}  // namespace sard

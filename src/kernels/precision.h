#pragma once

#include <cstdint>

namespace sard {

// What the operands of a float product may be rounded to. Hardware that gains nothing uses float.
enum class Precision : uint8_t {
  kFloat,
  kBfloat16,
  kFloat16,
  kFast,  // any 16 bits that keep the bound of docs/numbers.md
  kInt8,  // in blocks, where a model asks for it
};

namespace kernels {

// What they are rounded to.
enum class Rounding : uint8_t { kNone, kFixedPoint, kBfloat16 };

// On this CPU.
Rounding rounding_for(Precision precision);

}  // namespace kernels
}  // namespace sard

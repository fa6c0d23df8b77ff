#pragma once

#include <cstdint>

namespace sard {

// What the operands of a float product may be rounded to. Hardware that gains nothing uses float.
enum class Precision : uint8_t {
  kFloat,
  kBfloat16,
  kFloat16,
  kInt8,  // in blocks, where a model asks for it
};

}  // namespace sard

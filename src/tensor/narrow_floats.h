// The float types of fewer than 32 bits.
#pragma once

#include <cstdint>

#include "tensor/convert.h"

namespace sard {

inline constexpr TypeSet kNarrowFloatTypes = kHalfTypes | kFloat8Types | DType::kFloat8E8M0 |
                                             DType::kFloat6E2M3 | DType::kFloat6E3M2 |
                                             DType::kFloat4E2M1;

// Exact.
void widen_floats(DType from, const void* input, float* output, int64_t count);

void narrow_floats(const float* input, DType to, void* output, int64_t count,
                   const ConvertOptions& options);

// A float that narrows to the same value as the double would: where bits are lost, its last bit is
// odd, so that the second rounding cannot mistake it for a tie.
float round_to_odd(double value);

}  // namespace sard

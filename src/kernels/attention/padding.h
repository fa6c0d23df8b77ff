// Finds the tokens that attention can do without.
#pragma once

#include <cstdint>

namespace sard::kernels {

// Sets the flag of each key that may have a share in some row of a mask that is added to scores.
// In a row that hides all its keys, each has one.
void mark_visible_keys(const float* mask, int64_t rows, int64_t keys, uint8_t* flags);

// Whether all are finite, and too small for any score to make up for a mask that hides it.
bool is_tame(const float* values, int64_t count);

}  // namespace sard::kernels

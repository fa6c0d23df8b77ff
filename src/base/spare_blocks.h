// Keeps some large blocks that have been released, such as a run's results, for the next run. The C
// library would return them to the system, and fault every page in again.
#pragma once

#include <cstdint>

namespace sard::spare_blocks {

// In the whole process, unless more than this is in use: a decoder's cache is released while the
// next one is held. The spare blocks and those in use never add up to more than were once in use.
inline constexpr int64_t kMostSpareBytes = int64_t{64} << 20;

// Aligned like a Buffer. Null for a small or a huge size, and if the system refuses.
void* take(int64_t bytes);

void give_back(void* data, int64_t bytes);

// Frees the spare blocks.
void clear();

int64_t spare_bytes();

}  // namespace sard::spare_blocks

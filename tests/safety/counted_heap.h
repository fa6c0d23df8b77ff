// Replaces the program's operator new, to count allocations and to make them fail.
#pragma once

#include <cstdint>

namespace sard::testing {

int64_t live_allocations();
int64_t live_bytes();
int64_t allocations_so_far();

// Lets this many allocations succeed, and fails the next one. If `lasts`, all later ones fail too.
void fail_allocation_after(int64_t count, bool lasts);

// Returns whether one has failed.
bool stop_failing_allocations();

}  // namespace sard::testing

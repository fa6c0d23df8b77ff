// Backs memory with huge pages, but does not wait for them where they are slow to come: while the
// system compacts its memory, or a virtual machine has to ask its host for each.
#pragma once

#include <chrono>
#include <cstdint>

namespace sard::huge_pages {

// Small pages of the same size take about a third of this.
inline constexpr std::chrono::microseconds kSlowFault{2000};

// For mapped memory that is about to be filled. What gets small pages for now is moved into huge
// ones a moment later, by another thread.
void supply(char* start, int64_t bytes, std::chrono::microseconds slow_fault = kSlowFault);

// For any part of it that is about to be unmapped.
void forget(char* start, int64_t bytes);

// So that a fork locks these after whatever is registered later.
void prepare_for_forks();

}  // namespace sard::huge_pages

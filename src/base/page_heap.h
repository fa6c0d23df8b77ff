// Memory for weights, in huge pages: these fault in faster, and are streamed with fewer TLB misses.
// What a load frees is reused for what it allocates next, and is given back when the load ends.
#pragma once

#include <cstdint>

namespace sard::page_heap {

inline constexpr int64_t kHugePageBytes = int64_t{2} << 20;

// While one exists, its thread's large buffers come from here.
class LoadScope {
 public:
  LoadScope();
  ~LoadScope();
  LoadScope(const LoadScope&) = delete;
  LoadScope& operator=(const LoadScope&) = delete;
};

// Null outside a LoadScope, for a small size, and if the system refuses.
void* take(int64_t bytes);

void give_back(void* data, int64_t bytes);

}  // namespace sard::page_heap

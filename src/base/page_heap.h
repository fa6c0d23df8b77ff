// Memory in huge pages, for weights and arenas: it faults in faster, and causes fewer TLB misses.
// What is freed within a Scope, such as a model's load, is reused, and is given back at its end.
#pragma once

#include <cstdint>

namespace sard::page_heap {

// While one exists, its thread's large buffers come from here.
class Scope {
 public:
  Scope();
  ~Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
};

// Null outside a Scope, for a small size, and if the system refuses.
void* take(int64_t bytes);

void give_back(void* data, int64_t bytes);

}  // namespace sard::page_heap

#include <emscripten/heap.h>
#include <emscripten/threading.h>

#include <cmath>
#include <cstdlib>
#include <utility>

#include "base/os/posix.h"

namespace sard::os {

int64_t physical_memory() { return emscripten_get_heap_max(); }

int64_t allowed_cores() { return emscripten_num_logical_cores(); }

int64_t allowed_physical_cores() { return allowed_cores(); }

std::optional<int64_t> cache_bytes(int /*level*/) { return std::nullopt; }

int64_t coarse_monotonic_time() { return monotonic_time(); }

bool is_main_thread() { return emscripten_is_main_runtime_thread(); }

void wait_for_change(std::atomic<uint32_t>& word, uint32_t seen) {
  emscripten_futex_wait(&word, seen, INFINITY);
}

void wake_waiter(std::atomic<uint32_t>& word) { emscripten_futex_wake(&word, 1); }

std::string build_id() { return {}; }

// Emscripten's mmap would touch them all.
void* map_pages(int64_t bytes) {
  return std::in_range<size_t>(bytes) ? std::malloc(bytes) : nullptr;
}

void unmap_pages(void* start, int64_t /*bytes*/) { std::free(start); }

void discard_pages(void* /*start*/, int64_t /*bytes*/) {}

}  // namespace sard::os

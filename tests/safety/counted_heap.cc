#include "counted_heap.h"

#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <new>

namespace sard::testing {
namespace {

// Relaxed throughout: an order between threads would hide races from ThreadSanitizer.
constexpr std::memory_order kRelaxed = std::memory_order_relaxed;

std::atomic<int64_t> allocations = 0;
std::atomic<int64_t> all_allocations = 0;
std::atomic<int64_t> bytes = 0;
std::atomic<int64_t> successes_left = INT64_MAX;
std::atomic<bool> failure_lasts = false;

void count(void* memory, int64_t sign) {
  if (memory == nullptr) return;
  allocations.fetch_add(sign, kRelaxed);
  bytes.fetch_add(sign * static_cast<int64_t>(malloc_usable_size(memory)), kRelaxed);
}

void* allocate(size_t size) {
  const int64_t left = successes_left.fetch_sub(1, kRelaxed);
  if (left == 0 || (left < 0 && failure_lasts.load(kRelaxed))) return nullptr;
  void* memory = std::malloc(size > 0 ? size : 1);
  count(memory, 1);
  all_allocations.fetch_add(1, kRelaxed);
  return memory;
}

void release(void* memory) {
  count(memory, -1);
  std::free(memory);
}

}  // namespace

int64_t live_allocations() { return allocations; }
int64_t live_bytes() { return bytes; }
int64_t allocations_so_far() { return all_allocations; }

void fail_allocation_after(int64_t count, bool lasts) {
  failure_lasts = lasts;
  successes_left = count;
}

bool stop_failing_allocations() { return successes_left.exchange(INT64_MAX) < 0; }

}  // namespace sard::testing

void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return sard::testing::allocate(size);
}

void* operator new(size_t size) {
  void* memory = sard::testing::allocate(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept { sard::testing::release(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { sard::testing::release(memory); }

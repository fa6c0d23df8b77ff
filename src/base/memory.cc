#include "base/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <new>

#include "base/error.h"
#include "base/page_heap.h"

namespace sard {
namespace {

using page_heap::kHugePageBytes;

thread_local MemoryBudget* current_budget = nullptr;

// Huge pages spare large tensors most of their page faults and TLB misses.
void prefer_huge_pages(std::byte* data, int64_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr uintptr_t kHugePage = kHugePageBytes;
  const uintptr_t skipped = -reinterpret_cast<uintptr_t>(data) % kHugePage;
  if (static_cast<uintptr_t>(bytes) < skipped + kHugePage) return;
  madvise(data + skipped, (bytes - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
}

}  // namespace

void MemoryBudget::charge(int64_t bytes) {
  int64_t used = used_.load(std::memory_order_relaxed);
  do {
    SARD_REQUIRE(bytes <= limit_ - used, ErrorCode::kOutOfMemory,
                 "out of memory: {} more bytes are needed, with {} in use and a limit of {}", bytes,
                 used, limit_);
  } while (!used_.compare_exchange_weak(used, used + bytes, std::memory_order_relaxed));
}

MemoryBudget* MemoryBudget::current() { return current_budget; }

BudgetScope::BudgetScope(MemoryBudget* budget) : outer_(std::exchange(current_budget, budget)) {}

BudgetScope::~BudgetScope() { current_budget = outer_; }

Buffer::Buffer(int64_t bytes, Finalizer finalizer) {
  SARD_REQUIRE(bytes >= 0, "cannot allocate {} bytes", bytes);
  const int64_t total = checked_add(bytes, sizeof(Block) + kBufferAlignment);
  MemoryBudget* budget = current_budget;
  if (budget != nullptr) budget->charge(bytes);
  // A small model is not worth a huge page.
  const bool is_large = budget != nullptr && budget->used() > 2 * kHugePageBytes;
  auto* data =
      static_cast<std::byte*>(is_large && finalizer == nullptr ? page_heap::take(bytes) : nullptr);
  void* memory = std::malloc(data != nullptr ? sizeof(Block) : total);
  if (memory == nullptr) {
    if (data != nullptr) page_heap::give_back(data, bytes);
    if (budget != nullptr) budget->refund(bytes);
    fail(ErrorCode::kOutOfMemory, "out of memory: the system refused {} bytes", bytes);
  }
  if (data != nullptr) {
    finalizer = page_heap::give_back;
  } else {
    data = static_cast<std::byte*>(memory) + sizeof(Block);
    data += -reinterpret_cast<uintptr_t>(data) % kBufferAlignment;
    prefer_huge_pages(data, bytes);
  }
  block_ = new (memory)
      Block{1, data, bytes, finalizer, budget != nullptr ? budget->shared_from_this() : nullptr};
}

void Buffer::release() noexcept {
  if (!unique() && block_->owners.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  if (block_->finalizer != nullptr) block_->finalizer(block_->data, block_->size);
  if (block_->budget) block_->budget->refund(block_->size);
  block_->~Block();
  std::free(block_);
}

int64_t physical_memory() { return checked_mul(sysconf(_SC_PHYS_PAGES), sysconf(_SC_PAGESIZE)); }

}  // namespace sard

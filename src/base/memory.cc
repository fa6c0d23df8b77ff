#include "base/memory.h"

#include <algorithm>
#include <new>

#include "base/charges.h"
#include "base/error.h"
#include "base/os/os.h"
#include "base/page_heap.h"
#include "base/poison.h"
#include "base/spare_blocks.h"

namespace sard {
namespace {

using os::kHugePageBytes;

struct ThreadAccount {
  MemoryBudget* budget = nullptr;
  int64_t text_bytes = 0;  // charged to `budget`
};

thread_local ThreadAccount account;

MemoryBudget* switch_budget(MemoryBudget* budget) {
  ThreadAccount& own = account;
  if (own.text_bytes != 0) own.budget->refund(std::exchange(own.text_bytes, 0));
  return std::exchange(own.budget, budget);
}

// Null if the block is left to the ordinary heap. Otherwise `release` is set to what gives it back.
std::byte* take_large_block(int64_t bytes, const MemoryBudget* budget, Buffer::Finalizer& release) {
  // A small model is not worth a huge page.
  const bool is_large = budget != nullptr && budget->used() > 2 * kHugePageBytes;
  if (void* data = is_large ? page_heap::take(bytes) : nullptr) {
    release = page_heap::give_back;
    return static_cast<std::byte*>(data);
  }
  auto* data = static_cast<std::byte*>(spare_blocks::take(bytes));
  if (data == nullptr) return nullptr;
  release = spare_blocks::give_back;
  os::prefer_huge_pages(data, bytes);
  return data;
}

}  // namespace

void MemoryBudget::charge(int64_t bytes) {
  int64_t used = used_.load(std::memory_order_relaxed);
  do {
    SARD_REQUIRE(bytes <= limit_ - used, ErrorCode::kOutOfMemory,
                 "out of memory: {} more bytes are needed, with {} in use and a memory limit of {}",
                 bytes, used, limit_);
  } while (!used_.compare_exchange_weak(used, used + bytes, std::memory_order_relaxed));
}

MemoryBudget* MemoryBudget::current() { return account.budget; }

BudgetScope::BudgetScope(MemoryBudget* budget) : outer_(switch_budget(budget)) {}

BudgetScope::~BudgetScope() { switch_budget(outer_); }

void MemoryCharge::add(int64_t bytes) {
  if (!budget_ && account.budget != nullptr) budget_ = account.budget->shared_from_this();
  if (!budget_) return;
  budget_->charge(bytes);
  bytes_ += bytes;
}

void charge_long_text(size_t length) {
  ThreadAccount& own = account;
  if (own.budget == nullptr) return;
  own.budget->charge(static_cast<int64_t>(length));
  own.text_bytes += static_cast<int64_t>(length);
}

int64_t take_text_charge() { return std::exchange(account.text_bytes, 0); }

void adopt_text_charge(int64_t bytes) { account.text_bytes += bytes; }

Buffer::Buffer(int64_t bytes, Finalizer finalizer) {
  SARD_REQUIRE(bytes >= 0, "cannot allocate {} bytes", bytes);
  const int64_t total = checked_add(bytes, sizeof(Block) + kBufferAlignment);
  SARD_REQUIRE(std::in_range<size_t>(total), ErrorCode::kOutOfMemory,
               "out of memory: {} bytes are more than can be addressed", bytes);
  MemoryBudget* budget = account.budget;
  if (budget != nullptr) budget->charge(bytes);
  std::byte* data = finalizer == nullptr ? take_large_block(bytes, budget, finalizer) : nullptr;
  void* memory = operator new(data != nullptr ? sizeof(Block) : total, std::nothrow);
  if (memory == nullptr) {
    if (data != nullptr) finalizer(data, bytes);
    if (budget != nullptr) budget->refund(bytes);
    fail(ErrorCode::kOutOfMemory, "out of memory: the system refused {} bytes", bytes);
  }
  if (data == nullptr) {
    data = static_cast<std::byte*>(memory) + sizeof(Block);
    set_poisoned(data, bytes + kBufferAlignment, true);
    data += -reinterpret_cast<uintptr_t>(data) % kBufferAlignment;
    set_poisoned(data, bytes, false);
    os::prefer_huge_pages(data, bytes);
  }
  block_ = new (memory)
      Block{1, data, bytes, finalizer, budget != nullptr ? budget->shared_from_this() : nullptr};
}

Buffer::Buffer(std::shared_ptr<const void> owner, const std::byte* data, int64_t bytes)
    : block_(new (operator new(sizeof(Block))) Block{1, const_cast<std::byte*>(data), bytes,
                                                     nullptr, nullptr, std::move(owner)}) {}

void Buffer::release() noexcept {
  if (!unique() && block_->owners.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  if (block_->finalizer != nullptr) block_->finalizer(block_->data, block_->size);
  if (block_->budget) block_->budget->refund(block_->size);
  block_->~Block();
  operator delete(block_);
}

int64_t available_memory() {
  return std::min(os::physical_memory(), os::container_limits().memory.value_or(INT64_MAX));
}

}  // namespace sard

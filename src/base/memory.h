// Allocation against a budget. All memory whose size a model or an input decides comes from here.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "base/checked.h"

namespace sard {

class Archive;

// Alignment of every buffer: one cache line, and the widest vector.
inline constexpr int64_t kBufferAlignment = 64;

class MemoryBudget : public std::enable_shared_from_this<MemoryBudget> {
 public:
  explicit MemoryBudget(int64_t limit) : limit_(limit) {}

  void charge(int64_t bytes);  // Throws kOutOfMemory past the limit.
  void refund(int64_t bytes) { used_.fetch_sub(bytes, std::memory_order_relaxed); }
  int64_t used() const { return used_.load(std::memory_order_relaxed); }

  // The budget that this thread's allocations are charged to; null outside any BudgetScope.
  static MemoryBudget* current();

 private:
  int64_t limit_;
  std::atomic<int64_t> used_ = 0;
};

// Charges this thread's allocations to a budget, which a shared_ptr must own.
class BudgetScope {
 public:
  explicit BudgetScope(MemoryBudget* budget);
  ~BudgetScope();
  BudgetScope(const BudgetScope&) = delete;
  BudgetScope& operator=(const BudgetScope&) = delete;

 private:
  MemoryBudget* outer_;
};

// Shared ownership of aligned, uninitialized bytes.
class Buffer {
 public:
  using Finalizer = void (*)(void* data, int64_t bytes);

  Buffer() = default;
  explicit Buffer(int64_t bytes, Finalizer finalizer = nullptr);
  // A part of what `owner` keeps alive, and has charged.
  Buffer(std::shared_ptr<const void> owner, const std::byte* data, int64_t bytes);
  Buffer(const Buffer& other) noexcept : block_(other.block_) {
    if (block_ != nullptr) block_->owners.fetch_add(1, std::memory_order_relaxed);
  }
  Buffer(Buffer&& other) noexcept : block_(std::exchange(other.block_, nullptr)) {}
  Buffer& operator=(Buffer other) noexcept {
    std::swap(block_, other.block_);
    return *this;
  }
  ~Buffer() {
    if (block_ != nullptr) release();
  }

  explicit operator bool() const { return block_ != nullptr; }
  std::byte* data() const { return block_ != nullptr ? block_->data : nullptr; }
  int64_t size() const { return block_ != nullptr ? block_->size : 0; }
  bool unique() const {
    return block_ != nullptr && block_->owners.load(std::memory_order_acquire) == 1;
  }

 private:
  struct Block {
    std::atomic<int64_t> owners;
    std::byte* data;
    int64_t size;
    Finalizer finalizer;
    std::shared_ptr<MemoryBudget> budget;
    std::shared_ptr<const void> owner;  // of the data, unless that is this block
  };

  void release() noexcept;

  Block* block_ = nullptr;
};

// A budgeted, uninitialized array of plain elements. Copies share the elements.
template <class T>
class Array {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Array() = default;
  explicit Array(int64_t size) : buffer_(checked_mul(size, sizeof(T))), size_(size) {}
  Array(int64_t size, T value) : Array(size) { std::uninitialized_fill_n(data(), size, value); }
  explicit Array(Buffer buffer) : buffer_(std::move(buffer)), size_(buffer_.size() / sizeof(T)) {}

  T* data() const { return reinterpret_cast<T*>(buffer_.data()); }
  int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T& operator[](int64_t index) const { return data()[index]; }
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }

 private:
  Buffer buffer_;
  int64_t size_ = 0;
};

// The container's memory or the machine's, whichever is less, in bytes.
int64_t available_memory();

}  // namespace sard

// Counting memory that is no Buffer against the thread's budget.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/memory.h"

namespace sard {

// Stands for memory that others allocate, for as long as it lives.
class MemoryCharge {
 public:
  MemoryCharge() = default;
  MemoryCharge(MemoryCharge&& other) noexcept
      : budget_(std::move(other.budget_)), bytes_(std::exchange(other.bytes_, 0)) {}
  MemoryCharge& operator=(MemoryCharge&& other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~MemoryCharge() {
    if (budget_) budget_->refund(bytes_);
  }

  void add(int64_t bytes);

 private:
  std::shared_ptr<MemoryBudget> budget_;
  int64_t bytes_ = 0;
};

void charge_long_text(size_t length);

// Call this before writing a string element. Strings are freed where no budget is known, so their
// characters count until the BudgetScope ends, which is the end of the load or the run.
inline void charge_text(size_t length) {
  constexpr size_t kHeldInline = 15;
  if (length > kHeldInline) charge_long_text(length);
}

// These move what a thread owes for text to another thread under the same budget.
int64_t take_text_charge();
void adopt_text_charge(int64_t bytes);

// Stands in for a string element, and charges for each copy into it.
struct ChargedText {
  ChargedText() = default;
  ChargedText(const ChargedText&) = default;
  ChargedText& operator=(const ChargedText& other) {
    charge_text(other.text.size());
    text = other.text;
    return *this;
  }

  std::string text;
};

}  // namespace sard

#include "ops/indexing/selection.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <optional>
#include <utility>

#include "base/checked.h"

namespace sard::ops {
namespace {

constexpr int64_t kInsertionLimit = 32;  // the largest k whose candidates are kept sorted
constexpr int64_t kScanBlock = 16;
constexpr int64_t kNetworkLimit = 4;  // the largest k for select_without_branches
constexpr int64_t kShortRow = 64;

int64_t candidate_capacity(const Selection& selection) {
  return selection.k <= kInsertionLimit ? kInsertionLimit
                                        : 4 * std::min(selection.k, ceil_div(selection.length, 4));
}

// The best elements of a row so far. The smallest key is the best.
class Candidates {
 public:
  Candidates(int64_t k, int64_t capacity, KeyedIndex* storage)
      : k_(k), capacity_(capacity), entries_(storage) {}

  // Null until there are k candidates. Only a smaller key than this one's is worth adding.
  const KeyedIndex* bar() const { return has_bar_ ? &bar_ : nullptr; }

  void add(KeyedIndex entry) {
    if (has_bar_ && entry.key >= bar_.key) return;
    if (k_ > kInsertionLimit) {
      if (size_ == capacity_) keep_best();
      entries_[size_++] = entry;
      return;
    }
    int64_t at = size_ < k_ ? size_++ : k_ - 1;
    for (; at > 0 && entries_[at - 1].key > entry.key; --at) entries_[at] = entries_[at - 1];
    entries_[at] = entry;
    has_bar_ = size_ == k_;
    if (has_bar_) bar_ = entries_[k_ - 1];
  }

  // The best k, and possibly more after them.
  const KeyedIndex* sorted() {
    if (k_ <= kInsertionLimit) return entries_;
    return sort_by_key({entries_, entries_ + size_}, entries_ + capacity_).data();
  }

 private:
  // Leaves the entries in the order of their indices.
  void keep_best() {
    KeyedIndex* spare = entries_ + capacity_;
    std::copy_n(entries_, size_, spare);
    std::nth_element(spare, spare + k_ - 1, spare + size_);
    bar_ = spare[k_ - 1];
    has_bar_ = true;
    const int64_t before = std::exchange(size_, 0);
    for (int64_t at = 0; at < before; ++at) {
      entries_[size_] = entries_[at];
      size_ += bar_ < entries_[at] ? 0 : 1;
    }
  }

  int64_t k_;
  int64_t capacity_;
  KeyedIndex* entries_;
  int64_t size_ = 0;
  KeyedIndex bar_ = {};
  bool has_bar_ = false;
};

// A bit for each element of a block that may beat the bar; NaN on either side may. Written for the
// compiler to vectorize.
template <bool kLargest, class T>
uint32_t hopeful_mask(const T* block, T bar) {
  static constexpr std::array<uint32_t, kScanBlock> kBits = [] {
    std::array<uint32_t, kScanBlock> bits = {};
    for (int at = 0; at < kScanBlock; ++at) bits[at] = 1U << at;
    return bits;
  }();
  uint32_t beaten = 0;
#pragma GCC unroll 4
  for (int64_t at = 0; at < kScanBlock; ++at) {
    beaten |= -static_cast<uint32_t>(kLargest ? block[at] <= bar : block[at] >= bar) & kBits[at];
  }
  return beaten ^ ((1U << kScanBlock) - 1);
}

template <bool kLargest, class T>
uint64_t rank_key(T element) {
  return order_key(element) ^ (kLargest ? kLargestKey<T> : 0);
}

// A value that k elements are known to beat, which spares most candidates their turn. One pass,
// which vectorizes, finds the best of each of 2k or more groups; the k-th best of those is used.
template <bool kLargest, class T>
std::optional<T> opening_bar(const T* row, int64_t length, int64_t k, KeyedIndex* entries) {
  const int64_t groups = round_up(2 * k, kScanBlock);
  if (length < 4 * groups) return std::nullopt;
  for (int64_t group = 0; group < groups; group += kScanBlock) {
    std::array<T, kScanBlock> best;
    // Each block of groups takes one stretch of the row, so that memory is read in order.
    const int64_t rounds = length / groups;
    const T* block = row + group * rounds;
    std::copy_n(block, kScanBlock, best.begin());
    for (int64_t round = 1; round < rounds; ++round) {
      block += kScanBlock;
#pragma GCC unroll 4
      for (int64_t at = 0; at < kScanBlock; ++at) {
        best[at] = (kLargest ? block[at] > best[at] : block[at] < best[at]) ? block[at] : best[at];
      }
    }
    for (int64_t at = 0; at < kScanBlock; ++at) {
      entries[group + at].key = rank_key<kLargest>(best[at]);
      // The value itself rides in place of an index.
      std::memcpy(&entries[group + at].index, &best[at], sizeof(T));
    }
  }
  std::ranges::nth_element(entries, entries + k - 1, entries + groups, {}, &KeyedIndex::key);
  T reached;
  std::memcpy(&reached, &entries[k - 1].index, sizeof(T));
  using Limits = std::numeric_limits<T>;
  if constexpr (std::is_floating_point_v<T>) {
    if (!std::isfinite(reached)) return std::nullopt;
    return std::nextafter(reached, kLargest ? -Limits::infinity() : Limits::infinity());
  } else {
    if (reached == (kLargest ? Limits::min() : Limits::max())) return std::nullopt;
    return static_cast<T>(kLargest ? reached - 1 : reached + 1);
  }
}

template <bool kLargest, class T>
const KeyedIndex* select_by_scan(const Selection& selection, const T* row, KeyedIndex* entries) {
  const int64_t length = selection.length;
  std::optional<T> bar = opening_bar<kLargest>(row, length, selection.k, entries);
  Candidates candidates(selection.k, candidate_capacity(selection), entries);
  for (int64_t first = 0; first < length; first += kScanBlock) {
    uint32_t hopeful = (1U << std::min(kScanBlock, length - first)) - 1;
    if (bar && first + kScanBlock <= length) hopeful = hopeful_mask<kLargest>(row + first, *bar);
    if (hopeful == 0) continue;
    for (; hopeful != 0; hopeful &= hopeful - 1) {
      const int64_t at = first + std::countr_zero(hopeful);
      candidates.add({rank_key<kLargest>(row[at]), at});
    }
    if (candidates.bar() != nullptr) bar = row[candidates.bar()->index];
  }
  return candidates.sorted();
}

// In a short row, most elements become candidates for a while, and no branch can be predicted. Key
// and index share a word here, which passes through a chain of minima and maxima.
template <int kCount, class T>
void select_without_branches(const Selection& selection, const T* row, KeyedIndex* entries) {
  const uint64_t flip = selection.largest ? kLargestKey<T> : 0;
  std::array<uint64_t, kCount> best;
  best.fill(UINT64_MAX);
  for (int64_t at = 0; at < selection.length; ++at) {
    uint64_t word = (order_key(row[at * selection.stride]) ^ flip) << 32 | at;
#pragma GCC unroll 4
    for (uint64_t& held : best) {
      const uint64_t better = std::min(held, word);
      word ^= held ^ better;
      held = better;
    }
  }
  for (int place = 0; place < kCount; ++place) entries[place].index = best[place] & UINT32_MAX;
}

template <class T>
const KeyedIndex* select_entries(const Selection& selection, const T* row, KeyedIndex* entries) {
  if constexpr (sizeof(T) <= 4) {
    if (selection.k <= kNetworkLimit && selection.length <= kShortRow) {
      (selection.k == 1   ? select_without_branches<1, T>
       : selection.k == 2 ? select_without_branches<2, T>
                          : select_without_branches<kNetworkLimit, T>)(selection, row, entries);
      return entries;
    }
  }
  if (selection.stride > 1) {
    T* const copy = reinterpret_cast<T*>(entries + 2 * candidate_capacity(selection));
    for (int64_t at = 0; at < selection.length; ++at) copy[at] = row[at * selection.stride];
    row = copy;
  }
  return selection.largest ? select_by_scan<true>(selection, row, entries)
                           : select_by_scan<false>(selection, row, entries);
}

template <class T>
void select_row(const Selection& selection, const void* elements, KeyedIndex* entries, void* values,
                int64_t* indices) {
  const T* row = static_cast<const T*>(elements);
  const int64_t stride = selection.stride;
  const KeyedIndex* best = select_entries(selection, row, entries);
  for (int64_t place = 0; place < selection.k; ++place) {
    if (values != nullptr)
      static_cast<T*>(values)[place * stride] = row[best[place].index * stride];
    if (indices != nullptr) indices[place * stride] = best[place].index;
  }
}

}  // namespace

// The candidates, as much again to sort them in, and a contiguous copy of the row.
int64_t Selection::entry_count() const {
  return checked_add(checked_mul(2, candidate_capacity(*this)), stride > 1 ? length / 2 + 1 : 0);
}

RowSelector row_selector(DType type) {
  return dispatch<float, double, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t,
                  uint64_t>(type, []<class T>() { return &select_row<T>; });
}

}  // namespace sard::ops

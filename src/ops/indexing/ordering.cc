#include "ops/indexing/ordering.h"

#include <algorithm>
#include <array>
#include <utility>

namespace sard::ops {

// A radix sort, over only the bits in which keys differ.
std::span<KeyedIndex> sort_by_key(std::span<KeyedIndex> entries, KeyedIndex* spare) {
  constexpr size_t kRadixFrom = 64;
  if (entries.size() < kRadixFrom) {
    std::sort(entries.begin(), entries.end());
    return entries;
  }
  uint64_t differing = 0;
  for (const KeyedIndex& entry : entries) differing |= entry.key ^ entries.front().key;
  constexpr int kMaxDigitBits = 11;
  const uint64_t digits = uint64_t{1} << (entries.size() < 2048 ? 8 : kMaxDigitBits);
  std::array<int64_t, 1 << kMaxDigitBits> starts;
  while (differing != 0) {
    const int shift = std::countr_zero(differing);
    differing &= ~((digits - 1) << shift);
    const auto digit = [&](const KeyedIndex& entry) { return entry.key >> shift & (digits - 1); };
    std::fill_n(starts.begin(), digits, 0);
    for (const KeyedIndex& entry : entries) ++starts[digit(entry)];
    int64_t total = 0;
    for (int64_t& start : std::span(starts).first(digits)) total += std::exchange(start, total);
    for (const KeyedIndex& entry : entries) spare[starts[digit(entry)]++] = entry;
    entries = {std::exchange(spare, entries.data()), entries.size()};
  }
  return entries;
}

}  // namespace sard::ops

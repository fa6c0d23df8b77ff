#include "base/spare_blocks.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>

#include "base/checked.h"
#include "base/memory.h"
#include "base/poison.h"

namespace sard::spare_blocks {
namespace {

// The C library keeps a block of this size, but not the dozens of which a KV cache is made.
constexpr int64_t kSmallestBytes = int64_t{16} << 10;
constexpr int64_t kLargestBytes = kMostSpareBytes / 2;

// Coarse sizes let a tensor that grows token by token find a block.
int64_t size_class(int64_t bytes) {
  return round_up(bytes, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8));
}

struct Spare {
  void* data;
  int64_t bytes;
};

// Nobody waits for its lock, which a fork may have left closed.
struct Stock {
  std::mutex mutex;
  std::array<Spare, kMostSpareBytes / kSmallestBytes> blocks = {};  // the oldest first
  int64_t count = 0;
  int64_t bytes = 0;

  void* remove(int64_t index) {
    const Spare block = blocks[index];
    std::copy(blocks.begin() + index + 1, blocks.begin() + count--, blocks.begin() + index);
    bytes -= block.bytes;
    return block.data;
  }

  void shrink_to(int64_t most) {
    while (count > 0 && bytes > most) std::free(remove(0));
  }
};

constinit Stock stock;

}  // namespace

void* take(int64_t bytes) {
  // AddressSanitizer would miss the use of a released block.
  if (kPoisonsMemory || bytes < kSmallestBytes || bytes > kLargestBytes) return nullptr;
  bytes = size_class(bytes);
  if (const std::unique_lock lock(stock.mutex, std::try_to_lock); lock) {
    for (int64_t index = stock.count - 1; index >= 0; --index) {
      if (stock.blocks[index].bytes == bytes) return stock.remove(index);
    }
    stock.shrink_to(stock.bytes - bytes);
  }
  return std::aligned_alloc(kBufferAlignment, bytes);
}

void give_back(void* data, int64_t bytes) {
  bytes = size_class(bytes);
  const std::unique_lock lock(stock.mutex, std::try_to_lock);
  if (!lock) return std::free(data);
  stock.shrink_to(kMostSpareBytes - bytes);
  stock.blocks[stock.count++] = {data, bytes};
  stock.bytes += bytes;
}

void clear() {
  if (const std::unique_lock lock(stock.mutex, std::try_to_lock); lock) stock.shrink_to(0);
}

int64_t spare_bytes() {
  const std::lock_guard lock(stock.mutex);
  return stock.bytes;
}

}  // namespace sard::spare_blocks

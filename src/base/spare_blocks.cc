#include "base/spare_blocks.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <mutex>
#include <new>

#include "base/checked.h"
#include "base/memory.h"
#include "base/poison.h"

namespace sard::spare_blocks {
namespace {

// The C library keeps a block of this size, but not the dozens of which a KV cache is made.
constexpr int64_t kSmallestBytes = int64_t{16} << 10;
constexpr int64_t kLargestBytes = 4 * kMostSpareBytes;

constexpr std::align_val_t kAlignment{kBufferAlignment};

void free_block(void* data) { operator delete(data, kAlignment); }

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
    while (count > 0 && bytes > most) free_block(remove(0));
  }
};

constinit Stock stock;
constinit std::atomic<int64_t> bytes_in_use = 0;

}  // namespace

void* take(int64_t bytes) {
  // AddressSanitizer would miss the use of a released block.
  if (kPoisonsMemory || bytes < kSmallestBytes || bytes > kLargestBytes) return nullptr;
  bytes = size_class(bytes);
  void* data = nullptr;
  if (const std::unique_lock lock(stock.mutex, std::try_to_lock); lock) {
    for (int64_t index = stock.count - 1; index >= 0 && data == nullptr; --index) {
      if (stock.blocks[index].bytes == bytes) data = stock.remove(index);
    }
    if (data == nullptr) stock.shrink_to(stock.bytes - bytes);
  }
  if (data == nullptr) data = operator new(bytes, kAlignment, std::nothrow);
  if (data != nullptr) bytes_in_use += bytes;
  return data;
}

void give_back(void* data, int64_t bytes) {
  bytes = size_class(bytes);
  const int64_t room = std::max(kMostSpareBytes, bytes_in_use -= bytes) - bytes;
  const std::unique_lock lock(stock.mutex, std::try_to_lock);
  if (lock) stock.shrink_to(room >= 0 ? room : room + bytes);
  if (!lock || room < 0 || stock.count == std::ssize(stock.blocks)) return free_block(data);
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

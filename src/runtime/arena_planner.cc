#include "runtime/arena_planner.h"

#include <algorithm>

#include "base/memory.h"

namespace sard {

void ArenaPlanner::reset() {
  gaps_.clear();
  top_ = 0;
  peak_ = 0;
}

ArenaPlanner::Block ArenaPlanner::take(int64_t bytes) {
  if (bytes == 0) return {};
  const int64_t size = round_up(bytes, kBufferAlignment);
  const auto gap =
      std::ranges::find_if(gaps_, [&](const Block& free) { return free.size >= size; });
  if (gap == gaps_.end()) {
    const Block block = {top_, size};
    top_ = checked_add(top_, size);
    peak_ = std::max(peak_, top_);
    return block;
  }
  const Block block = {gap->offset, size};
  *gap = {gap->offset + size, gap->size - size};
  if (gap->size == 0) gaps_.erase(gap);
  return block;
}

void ArenaPlanner::give_back(Block block) {
  if (block.size == 0) return;
  auto next = std::ranges::lower_bound(gaps_, block.offset, {}, &Block::offset);
  if (next != gaps_.end() && next->offset == block.offset + block.size) {
    block.size += next->size;
    next = gaps_.erase(next);
  }
  if (next != gaps_.begin() && next[-1].offset + next[-1].size == block.offset) {
    block = {next[-1].offset, next[-1].size + block.size};
    next = gaps_.erase(next - 1);
  }
  if (block.offset + block.size == top_) {
    top_ = block.offset;
  } else {
    gaps_.insert(next, block);
  }
}

}  // namespace sard

// Lays out blocks whose lifetimes are announced in order.
#pragma once

#include <cstdint>
#include <vector>

namespace sard {

class ArenaPlanner {
 public:
  struct Block {
    int64_t offset = 0;
    int64_t size = 0;
  };

  void reset();
  Block take(int64_t bytes);  // The lowest gap that fits, which keeps the working set compact.
  void give_back(Block block);
  int64_t peak() const { return peak_; }

 private:
  std::vector<Block> gaps_;  // below `top_`, sorted, and never adjacent
  int64_t top_ = 0;
  int64_t peak_ = 0;
};

}  // namespace sard

// The overlap of boxes, for non-maximum suppression.
#pragma once

#include <array>
#include <cstdint>

namespace sard::kernels {

struct Box {
  std::array<float, 2> low;
  std::array<float, 2> high;

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }
};

// An unused place is all zeros, and so overlaps nothing.
struct BoxBlock {
  static constexpr int64_t kBoxes = 16;
  using Numbers = std::array<float, kBoxes>;

  std::array<Numbers, 2> low;
  std::array<Numbers, 2> high;
  Numbers area;
};

// Whether its intersection over union with any of the blocks' boxes exceeds the threshold.
bool overlaps_any(const Box& box, const BoxBlock* blocks, int64_t count, float threshold);

}  // namespace sard::kernels

// Distances and dot products between rows of floats. A result's bits depend on its two rows alone.
#pragma once

#include <cstdint>
#include <optional>

#include "base/memory.h"

namespace sard::kernels {

// Points that many rows are measured against.
class PointSet {
 public:
  static constexpr int64_t kPanelPoints = 32;

  PointSet() = default;
  PointSet(const float* points, int64_t count, int64_t depth);

  // The number of points, rounded up to whole panels.
  int64_t padded_count() const { return padded_count_; }

  // Writes padded_count() results per row: the squared distance d, or exp(-gamma * d). It sums
  // squared differences, as the shortcut through a matrix product cancels for near points.
  void measure(const float* rows, int64_t count, std::optional<float> gamma, float* results) const;

  void transfer(auto& archive) { archive(panels_, padded_count_, depth_); }

 private:
  Array<float> panels_;  // [panel][depth][point]
  int64_t padded_count_ = 0;
  int64_t depth_ = 0;
};

// Adds the dot product of each row with `weights` to totals[row * totals_stride].
void add_dot_products(const float* rows, int64_t row_stride, int64_t count, const float* weights,
                      int64_t depth, double* totals, int64_t totals_stride);

}  // namespace sard::kernels

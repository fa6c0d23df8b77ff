// Matrix products with a third fewer multiplications, for processors whose adders are separate from
// their multiply-add units, and would otherwise be idle.
//
// Of each three terms along the depth, two are paired as Winograd showed in 1968:
//
//   a0 * b0 + a1 * b1 = (a0 + b1) * (a1 + b0) - a0 * a1 - b0 * b1
//
// The last two products belong to a row of A or a column of B alone, and are summed beforehand. The
// sums are accurate only if a and b are of one size, so both sides are balanced by powers of two.
#pragma once

#include "kernels/gemm.h"

namespace sard::kernels {

// Whether the active instruction set has these kernels.
bool has_paired_gemm();

// Whether they are the faster ones on this processor, for weights of this size.
bool prefers_paired_gemm(int64_t depth, int64_t columns);

// The sizes of a right side, and of what describes its balance.
struct PairedShape {
  static constexpr int64_t kPanelWidth = 32;
  static constexpr int64_t kChunk = 48;                  // a whole number of vectors and of triples
  static constexpr int64_t kMaxDepthBlock = 8 * kChunk;  // Longer sums would round more.
  static constexpr int64_t kMaxSampledPanels = 2;        // The first decide the depth's scales.

  int64_t depth = 0;
  int64_t columns = 0;

  int64_t panels() const { return ceil_div(columns, kPanelWidth); }
  int64_t sampled_panels() const { return std::min(kMaxSampledPanels, panels()); }
  int64_t padded_columns() const { return panels() * kPanelWidth; }
  int64_t panel_depth() const { return round_up(depth, 3); }
  int64_t panel_size() const { return panel_depth() * kPanelWidth; }
  int64_t chunked_depth() const { return round_up(depth, kChunk); }
  int64_t depth_block() const {
    return round_up(ceil_div(depth, ceil_div(depth, kMaxDepthBlock)), kChunk);
  }
  int64_t depth_blocks() const { return ceil_div(depth, depth_block()); }
  int64_t balance_size() const { return chunked_depth() + (depth_blocks() + 1) * padded_columns(); }
};

// B(k, j) = depth_scales[k] * panels(k, j) * column_scales[j]. Does not own its data.
struct PairedPanels {
  PairedShape shape;
  float* panels;
  float* balance;  // of balance_size() floats

  float* depth_scales() const { return balance; }
  float* column_scales() const { return balance + shape.chunked_depth(); }
  // The sums of b0 * b1. They are NaN in a panel that must not be paired.
  float* column_terms(int64_t depth_block) const {
    return column_scales() + (depth_block + 1) * shape.padded_columns();
  }
};

// Scales the panels of one matrix in place, whose first `depth` rows hold B, and fills in their
// balance. It takes them as they are written, while they are in the cache.
class Balancer {
 public:
  explicit Balancer(const PairedPanels& b) : b_(b) {}

  void take_next_panel();

 private:
  PairedPanels b_;
  int64_t taken_ = 0;
  int64_t unused_rows_ = 0;
  Array<float> depth_factors_;
};

int64_t paired_scratch_size(const PairedShape& shape, int64_t rows, Threads threads);

// As `gemm`, for a positive depth. `scratch` is aligned like a Buffer.
void paired_gemm(const float* a, int64_t a_stride, int64_t rows, const PairedPanels& b, float* c,
                 int64_t c_stride, const Epilogue& epilogue, float* scratch, Threads threads);

}  // namespace sard::kernels

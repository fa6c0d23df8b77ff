// Products with constant weights, C = epilogue(A * B), in which both sides are rounded to bfloat16
// and the sums are floats. They are fast only if has_bfloat16_dot().
#pragma once

#include <span>
#include <vector>

#include "kernels/bfloat16_tile.h"
#include "kernels/gemm.h"

namespace sard::kernels {

// Where the product with one part of B goes.
struct ProductOutput {
  float* c = nullptr;
  int64_t stride = 0;
  Epilogue epilogue;
};

class Bfloat16Matrix {
 public:
  // B is its parts side by side, which have one depth and are not empty.
  explicit Bfloat16Matrix(std::span<const MatrixView> parts);

  int64_t scratch_size(int64_t rows, Threads threads) const;  // in floats

  // There is an output for each part, and `scratch` is aligned like a Buffer. An element's bits
  // depend neither on the thread count nor on the other rows.
  void multiply(const float* a, int64_t a_stride, int64_t rows,
                std::span<const ProductOutput> outputs, float* scratch, Threads threads) const;

 private:
  struct Place {
    size_t part;
    int64_t column;
    int64_t width;
  };
  class Strips;

  int64_t row_floats() const;
  int64_t panel_floats() const;
  void multiply_panel(const Strips& strips, const float* rounded, int64_t first_row, int64_t panel,
                      const ProductOutput& output) const;

  bfloat16::Routines routines_ = bfloat16::best_routines();
  int64_t depth_;
  int64_t steps_;  // pairs along the depth
  std::vector<Place> places_;
  Array<float> panels_;
};

}  // namespace sard::kernels

// Matrix products in float: C = epilogue(A * B), with B rearranged beforehand.
#pragma once

#include <cstdint>

#include "base/memory.h"
#include "base/threads.h"
#include "kernels/activation.h"

namespace sard::kernels {

inline constexpr int64_t kLineFloats = kBufferAlignment / sizeof(float);  // in a line of the cache

// Element (row, column) is data[row * row_stride + column * column_stride].
struct MatrixView {
  const float* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  static MatrixView dense(const float* data, int64_t rows, int64_t columns) {
    return {data, rows, columns, columns, 1};
  }
  MatrixView transposed() const { return {data, columns, rows, column_stride, row_stride}; }
};

// The right side of a product, in panels of gemm_panel_width() columns. Does not own its data.
struct Panels {
  const float* data = nullptr;
  int64_t depth = 0;
  int64_t columns = 0;
};

int64_t gemm_panel_width();

// Floats that the panels of a matrix take.
int64_t packed_size(int64_t depth, int64_t columns);

// `destination` holds packed_size() floats, and is aligned like a Buffer.
Panels pack_panels(const MatrixView& matrix, float* destination, Threads threads = {});

// Panels in memory of their own, for constant weights.
class PackedMatrix {
 public:
  PackedMatrix() = default;
  explicit PackedMatrix(const MatrixView& matrix)
      : storage_(packed_size(matrix.rows, matrix.columns)),
        panels_(pack_panels(matrix, storage_.data())) {}

  explicit operator bool() const { return panels_.data != nullptr; }
  const Panels& panels() const { return panels_; }

 private:
  Array<float> storage_;
  Panels panels_;
};

// C = activation(A * B + bias + addend).
struct Epilogue {
  const float* bias = nullptr;    // one per column
  const float* addend = nullptr;  // shaped like C; may be C itself, to accumulate
  int64_t addend_stride = 0;
  Activation activation;
};

// A has `rows` rows of b.depth floats, `a_stride` apart. Any size may be zero. An element's bits
// depend neither on the thread count nor on the number of rows.
void gemm(const float* a, int64_t a_stride, int64_t rows, const Panels& b, float* c,
          int64_t c_stride, const Epilogue& epilogue = {}, Threads threads = {});

}  // namespace sard::kernels

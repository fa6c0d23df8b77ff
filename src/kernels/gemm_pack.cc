// Rearranges the right side of a matrix product into panels.
#include <algorithm>

#include "kernels/transpose.h"
#include "kernels/weight_matrices.h"

#define SARD_KERNEL_FILE "kernels/gemm_pack.cc"
#include "kernels/simd.h"

#include "kernels/gemm_shape-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

int64_t plain_panel_width() { return kPanelWidth; }

void pack_panel(const MatrixView& matrix, int64_t first_column, int64_t panel_width,
                float* HWY_RESTRICT panel) {
  const int64_t width = std::min(panel_width, matrix.columns - first_column);
  const float* source = matrix.data + first_column * matrix.column_stride;
  if (width < panel_width) std::fill_n(panel, matrix.rows * panel_width, 0.0F);
  if (matrix.column_stride == 1 && width == panel_width) {
    for (int64_t row = 0; row < matrix.rows; ++row) {
      for (int64_t column = 0; column < panel_width; column += kLanes) {
        hn::Store(hn::LoadU(kFloats, source + row * matrix.row_stride + column), kFloats,
                  panel + row * panel_width + column);
      }
    }
    return;
  }
  if (matrix.row_stride == 1) {
    transpose_2d(source, matrix.column_stride, panel, panel_width, width, matrix.rows,
                 sizeof(float));
    return;
  }
  for (int64_t row = 0; row < matrix.rows; ++row) {
    for (int64_t column = 0; column < width; ++column) {
      panel[row * panel_width + column] =
          source[row * matrix.row_stride + column * matrix.column_stride];
    }
  }
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

int64_t gemm_panel_width() { return SARD_DISPATCH(plain_panel_width)(); }

int64_t packed_size(int64_t depth, int64_t columns) {
  return checked_mul(depth, round_up(columns, gemm_panel_width()));
}

void pack_panel(const MatrixView& matrix, int64_t first_column, int64_t width, float* panel) {
  SARD_DISPATCH(pack_panel)(matrix, first_column, width, panel);
}

Panels pack_panels(const MatrixView& matrix, float* destination, Threads threads) {
  if (matrix.rows == 0) return {destination, 0, matrix.columns};
  const int64_t width = gemm_panel_width();
  threads.for_range(ceil_div(matrix.columns, width), rows_per_task(matrix.rows * width),
                    [&](int64_t first, int64_t last) {
                      for (int64_t panel = first; panel < last; ++panel) {
                        pack_panel(matrix, panel * width, width,
                                   destination + panel * width * matrix.rows);
                      }
                    });
  return {destination, matrix.rows, matrix.columns};
}

}  // namespace sard::kernels
#endif

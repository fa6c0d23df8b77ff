#include "kernels/weight_matrices.h"

#include "kernels/dot_products.h"
#include "kernels/transpose.h"

namespace sard::kernels {
namespace {

constexpr int64_t kMaxDotColumns = 4;
constexpr int64_t kMinDotDepth = 32;  // for each column

}  // namespace

WeightMatrices::Method WeightMatrices::method_for(int64_t depth, int64_t columns) {
  const bool is_narrow = columns <= kMaxDotColumns && depth >= kMinDotDepth * columns;
  return is_narrow ? Method::kDots : Method::kPlain;
}

WeightMatrices::WeightMatrices(int64_t count, int64_t depth, int64_t columns, Method method,
                               FunctionRef<void(const PanelPlace&)> fill)
    : depth_(depth), columns_(columns), method_(method) {
  if (depth == 0) return;
  const int64_t width = gemm_panel_width();
  matrix_size_ = packed_size(depth, columns);
  panels_ = Array<float>(checked_mul(count, matrix_size_));
  for (int64_t column = 0; column < columns; column += width)
    fill({column, width, panels_.data() + column * depth, matrix_size_});
  if (method == Method::kDots) lay_along_depth(count);
}

WeightMatrices::WeightMatrices(const MatrixView& matrix, Method method)
    : WeightMatrices(1, matrix.rows, matrix.columns, method, [&](const PanelPlace& place) {
        pack_panel(matrix, place.first_column, place.width, place.data);
      }) {}

void WeightMatrices::multiply(int64_t matrix, const float* a, int64_t a_stride, int64_t rows,
                              float* c, int64_t c_stride, const Epilogue& epilogue,
                              Threads threads) const {
  const auto product = method_ == Method::kDots ? dot_products : gemm;
  product(a, a_stride, rows, panels(matrix), c, c_stride, epilogue, threads);
}

void WeightMatrices::lay_along_depth(int64_t count) {
  const int64_t width = gemm_panel_width();
  Array<float> rows(checked_mul(count, depth(), columns()));
  for (int64_t matrix = 0; matrix < count; ++matrix) {
    for (int64_t column = 0; column < columns(); column += width) {
      transpose_2d(panels(matrix).data + column * depth(), width,
                   rows.data() + (matrix * columns() + column) * depth(), depth(), depth(),
                   std::min(width, columns() - column), sizeof(float));
    }
  }
  panels_ = std::move(rows);
  matrix_size_ = depth() * columns();
}

}  // namespace sard::kernels

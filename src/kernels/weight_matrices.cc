#include "kernels/weight_matrices.h"

#include <vector>

#include "kernels/dot_products.h"
#include "kernels/transpose.h"

namespace sard::kernels {
namespace {

constexpr int64_t kMaxDotColumns = 4;
constexpr int64_t kMinDotDepth = 32;  // for each column

}  // namespace

WeightMatrices::Method WeightMatrices::method_for(Pairing pairing, int64_t depth, int64_t columns) {
  if (columns <= kMaxDotColumns && depth >= kMinDotDepth * columns) return Method::kDots;
  const bool pairs = pairing == Pairing::kWhereFaster
                         ? prefers_paired_gemm(depth, columns)
                         : pairing == Pairing::kWherePossible && has_paired_gemm();
  return pairs ? Method::kPaired : Method::kPlain;
}

WeightMatrices::WeightMatrices(int64_t count, int64_t depth, int64_t columns, Method method,
                               FunctionRef<void(const PanelPlace&)> fill)
    : shape_{depth, columns}, method_(method) {
  if (depth == 0) return;
  const bool pairs = method == Method::kPaired;
  const int64_t width = pairs ? PairedShape::kPanelWidth : gemm_panel_width();
  const int64_t panel_depth = pairs ? shape_.panel_depth() : depth;
  matrix_size_ = checked_mul(panel_depth, round_up(columns, width));
  panels_ = Array<float>(checked_mul(count, matrix_size_));
  std::vector<Balancer> balancers;
  if (pairs) balances_ = Array<float>(checked_mul(count, shape_.balance_size()));
  for (int64_t matrix = 0; pairs && matrix < count; ++matrix)
    balancers.emplace_back(paired(matrix));
  for (int64_t column = 0; column < columns; column += width) {
    fill({column, width, panels_.data() + column * panel_depth, matrix_size_});
    for (Balancer& balancer : balancers) balancer.take_next_panel();
  }
  if (method == Method::kDots) lay_along_depth(count);
}

WeightMatrices::WeightMatrices(const MatrixView& matrix, Method method)
    : WeightMatrices(1, matrix.rows, matrix.columns, method, [&](const PanelPlace& place) {
        pack_panel(matrix, place.first_column, place.width, place.data);
      }) {}

int64_t WeightMatrices::scratch_size(int64_t rows, Threads threads) const {
  return method_ == Method::kPaired ? paired_scratch_size(shape_, rows, threads) : 0;
}

void WeightMatrices::multiply(int64_t matrix, const float* a, int64_t a_stride, int64_t rows,
                              float* c, int64_t c_stride, const Epilogue& epilogue, float* scratch,
                              Threads threads) const {
  if (method_ == Method::kPaired)
    return paired_gemm(a, a_stride, rows, paired(matrix), c, c_stride, epilogue, scratch, threads);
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

PairedPanels WeightMatrices::paired(int64_t matrix) const {
  return {shape_, panels_.data() + matrix * matrix_size_,
          balances_.data() + matrix * shape_.balance_size()};
}

}  // namespace sard::kernels

#include "ops/common/linear_map.h"

#include <algorithm>

#include "base/cpu.h"

namespace sard::ops {
namespace {

void apply_panels(const float* x, int64_t x_stride, int64_t rows,
                  const kernels::PackedMatrix& panels, OutputRows<float> y, const float* bias,
                  Threads threads) {
  kernels::gemm(
      x, x_stride, rows, panels, y.data, y.stride,
      {.bias = bias, .addend = y.accumulates ? y.data : nullptr, .addend_stride = y.stride},
      threads);
}

}  // namespace

template <class T>
LinearMap<T>::LinearMap(Matrix<T> matrix, int64_t depth, int64_t columns,
                        [[maybe_unused]] Precision precision)
    : depth_(depth), columns_(columns) {
  if constexpr (std::is_same_v<T, float>) {
    elements_ = kernels::prepack(
        kernels::MatrixView{matrix.data, depth, columns, matrix.row_stride, matrix.column_stride},
        precision);
  } else {
    elements_ = Array<T>(checked_mul(depth, columns));
    for (int64_t row = 0; row < depth && columns > 0; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        elements_[row * columns + column] =
            matrix.data[row * matrix.row_stride + column * matrix.column_stride];
      }
    }
  }
}

template <class T>
void LinearMap<T>::apply(const T* x, int64_t x_stride, int64_t rows, OutputRows<T> y, const T* bias,
                         Threads threads) const {
  if constexpr (std::is_same_v<T, float>) {
    if (quantized_) {
      return quantized_->apply(x, x_stride, rows, y.data, y.stride, bias,
                               y.accumulates ? y.data : nullptr, threads);
    }
    apply_panels(x, x_stride, rows, elements_, y, bias, threads);
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      T* sums = y.data + row * y.stride;
      if (!y.accumulates) std::fill_n(sums, columns_, 0);
      for (int64_t at = 0; bias != nullptr && at < columns_; ++at) sums[at] += bias[at];
    }
    add_plain_product<T>({x, x_stride}, {elements_.data(), columns_}, y.data, y.stride, rows,
                         depth_, columns_, threads);
  }
}

template <class T>
void LinearMap<T>::apply_backwards(const T* x, int64_t x_stride, int64_t rows, OutputRows<T> y,
                                   const T* bias, Threads threads) const {
  if constexpr (std::is_same_v<T, float>) {
    const int64_t cached = cache_sizes().level2 / int64_t{sizeof(T)};
    if (threads.count() == 1 && elements_.storage.size() > cache_sizes().level2 / 2) {
      const int64_t width =
          round_up(ceil_div(cached / 8, depth_), 4 * kernels::float_panel_width());
      for (int64_t first = (columns_ - 1) / width * width; first >= 0; first -= width) {
        apply_panels(x, x_stride, rows,
                     view_columns(elements_, first, std::min(width, columns_ - first)),
                     {y.data + first, y.stride, y.accumulates},
                     bias != nullptr ? bias + first : nullptr, threads);
      }
      return;
    }
  }
  apply(x, x_stride, rows, y, bias, threads);
}

template class LinearMap<float>;
template class LinearMap<double>;

}  // namespace sard::ops

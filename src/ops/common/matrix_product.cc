#include "ops/common/matrix_product.h"

#include <algorithm>

namespace sard::ops {
namespace {

template <class T>
AxisList<T> batch_axes(const AxisList<T>& shape) {
  return shape.slice(0, std::max(shape.rank() - 2, 0));
}

// The matrix with adjacent columns, copied into `storage` if they are not.
template <class T>
Matrix<T> with_dense_rows(Matrix<T> matrix, int64_t rows, int64_t columns, Array<T>& storage) {
  if (matrix.column_stride == 1) return matrix;
  storage = Array<T>(checked_mul(rows, columns));
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      storage[row * columns + column] =
          matrix.data[row * matrix.row_stride + column * matrix.column_stride];
    }
  }
  return {storage.data(), columns};
}

}  // namespace

Dims matmul_dims(const Dims& a, const Dims& b) {
  SARD_REQUIRE(!a.empty() && !b.empty(), "a matrix product takes no scalars");
  unify(a.back(), b[std::max(b.rank() - 2, 0)], "the first input's columns and the second's rows");
  Dims result = broadcast(batch_axes(a), batch_axes(b));
  if (a.rank() > 1) result.push_back(a[a.rank() - 2]);
  if (b.rank() > 1) result.push_back(b.back());
  return result;
}

MatMulBatches::MatMulBatches(const Shape& a, const Shape& b)
    : rows(a.rank() > 1 ? a[a.rank() - 2] : 1),
      depth(a.back()),
      columns(b.rank() > 1 ? b.back() : 1),
      batch_shape_(to_shape(broadcast(to_dims(batch_axes(a)), to_dims(batch_axes(b))))),
      a_strides_(broadcast_strides(batch_axes(a), batch_shape_.rank())),
      b_strides_(broadcast_strides(batch_axes(b), batch_shape_.rank())) {
  count = product(batch_shape_);
}

int64_t MatMulBatches::matrix(int64_t batch, const Shape& strides) const {
  int64_t index = 0;
  for (int axis = batch_shape_.rank() - 1; axis >= 0; --axis) {
    index += batch % batch_shape_[axis] * strides[axis];
    batch /= batch_shape_[axis];
  }
  return index;
}

kernels::MatrixView view_of_weights(const Tensor& weights, bool transposed) {
  const auto view =
      kernels::MatrixView::dense(weights.bytes(), weights.dim(0), weights.dim(1), weights.type());
  return transposed ? view.transposed() : view;
}

kernels::PackedMatrix prepack_weights(PackContext& context, size_t input, bool transposed) {
  const Tensor* weights = context.constant(input);
  if (weights == nullptr || weights->rank() != 2 || weights->size() == 0 ||
      !(kHalfTypes | DType::kFloat32).contains(weights->type())) {
    return {};
  }
  return context.prepack({input}, transposed ? "transposed GEMM" : "GEMM", [&] {
    return kernels::prepack(view_of_weights(*weights, transposed), context.precision());
  });
}

template <class T>
void multiply(Matrix<T> a, Matrix<T> b, T* c, int64_t rows, int64_t depth, int64_t columns,
              Threads threads, [[maybe_unused]] Precision precision) {
  Array<T> storage;
  if constexpr (std::is_same_v<T, float>) {
    a = with_dense_rows(a, rows, depth, storage);
    const Array<float> panels(kernels::float_panels_size(depth, columns));
    const kernels::PackedMatrix packed =
        pack_panels(kernels::rounding_for(precision, rows, depth, columns),
                    kernels::MatrixView{b.data, depth, columns, b.row_stride, b.column_stride},
                    panels.data(), threads);
    kernels::gemm(a.data, a.row_stride, rows, packed, c, columns, {}, threads);
  } else {
    std::fill_n(c, rows * columns, T{0});
    add_plain_product(a, with_dense_rows(b, depth, columns, storage), c, columns, rows, depth,
                      columns, threads);
  }
}

template void multiply(Matrix<float>, Matrix<float>, float*, int64_t, int64_t, int64_t, Threads,
                       Precision);
template void multiply(Matrix<double>, Matrix<double>, double*, int64_t, int64_t, int64_t, Threads,
                       Precision);
template void multiply(Matrix<int32_t>, Matrix<int32_t>, int32_t*, int64_t, int64_t, int64_t,
                       Threads, Precision);
template void multiply(Matrix<int64_t>, Matrix<int64_t>, int64_t*, int64_t, int64_t, int64_t,
                       Threads, Precision);
template void multiply(Matrix<uint32_t>, Matrix<uint32_t>, uint32_t*, int64_t, int64_t, int64_t,
                       Threads, Precision);
template void multiply(Matrix<uint64_t>, Matrix<uint64_t>, uint64_t*, int64_t, int64_t, int64_t,
                       Threads, Precision);

}  // namespace sard::ops

// What the operators that multiply matrices share.
#pragma once

#include <type_traits>

#include "base/threads.h"
#include "kernels/gemm/gemm.h"
#include "registry/contexts.h"

namespace sard::ops {

inline constexpr TypeSet kMatrixTypes = kFloatTypes | kIndexTypes | DType::kUint32 | DType::kUint64;

// NumPy's matmul: the result's shape, where a vector's missing axis stays missing.
Dims matmul_dims(const Dims& a, const Dims& b);

// The matrices of a matmul whose shapes matmul_dims has accepted.
class MatMulBatches {
 public:
  MatMulBatches() = default;
  MatMulBatches(const Shape& a, const Shape& b);

  // Which matrix of each input the given matrix of the result is made from.
  int64_t a_matrix(int64_t batch) const { return matrix(batch, a_strides_); }
  int64_t b_matrix(int64_t batch) const { return matrix(batch, b_strides_); }

  int64_t count = 0;
  int64_t rows = 0;
  int64_t depth = 0;
  int64_t columns = 0;

 private:
  int64_t matrix(int64_t batch, const Shape& strides) const;

  Shape batch_shape_;
  Shape a_strides_;  // in matrices; 0 along an axis that is broadcast
  Shape b_strides_;
};

kernels::MatrixView view_of_weights(const Tensor& weights, bool transposed = false);

// Empty unless the input is a constant matrix of floats or halves that has elements.
kernels::PackedMatrix prepack_weights(PackContext& context, size_t input, bool transposed = false);

template <class T>
struct Matrix {
  const T* data;
  int64_t row_stride;
  int64_t column_stride = 1;
};

// c += a * b, for the types that have no microkernel. The columns of b are adjacent.
template <class T>
void add_plain_product(Matrix<T> a, Matrix<T> b, T* c, int64_t c_stride, int64_t rows,
                       int64_t depth, int64_t columns, Threads threads) {
  using Wrapping = typename std::conditional_t<std::is_integral_v<T>, std::make_unsigned<T>,
                                               std::type_identity<T>>::type;
  threads.for_range(rows, rows_per_task(depth * columns), [&](int64_t first, int64_t last) {
    for (int64_t row = first; row < last; ++row) {
      auto* sums = reinterpret_cast<Wrapping*>(c + row * c_stride);
      for (int64_t index = 0; index < depth; ++index) {
        const auto factor =
            static_cast<Wrapping>(a.data[row * a.row_stride + index * a.column_stride]);
        const T* terms = b.data + index * b.row_stride;
        for (int64_t column = 0; column < columns; ++column)
          sums[column] += factor * static_cast<Wrapping>(terms[column]);
      }
    }
  });
}

// Writes a dense `rows` x `columns` product. Integers wrap around. For float, which has the tuned
// kernel, this allocates and packs on each call: prefer kernels::gemm where that can be done
// earlier. Defined for float, double, and 32- and 64-bit integers.
template <class T>
void multiply(Matrix<T> a, Matrix<T> b, T* c, int64_t rows, int64_t depth, int64_t columns,
              Threads threads = {}, Precision precision = Precision::kFloat);

}  // namespace sard::ops

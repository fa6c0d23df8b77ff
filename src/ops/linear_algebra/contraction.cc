#include "ops/linear_algebra/contraction.h"

#include <numeric>

#include "ops/common/matrix_product.h"

namespace sard::ops {
namespace {

// Multiply-adds below which packing a matrix costs more than it saves.
constexpr int64_t kSmallProduct = 256;
constexpr int64_t kPartialSums = 16;

template <class T>
T dot(const T* a, const T* b, int64_t count) {
  T total = 0;
  int64_t at = 0;
  if (count >= kPartialSums) {
    std::array<T, kPartialSums> sums{};
    for (; at + kPartialSums <= count; at += kPartialSums) {
#pragma GCC unroll 16
      for (int64_t lane = 0; lane < kPartialSums; ++lane) sums[lane] += a[at + lane] * b[at + lane];
    }
    total = std::reduce(sums.begin(), sums.end());
  }
  for (; at < count; ++at) total += a[at] * b[at];
  return total;
}

// The rows of b, each times an element of a, four at a time. `step` is b's column stride.
template <class T, class Step>
void add_rows(const Contraction& shape, const T* a, const T* b, T* __restrict c, Step step) {
  const int64_t columns = shape.columns;
  const int64_t stride = shape.b_depth_stride;
  for (int64_t column = 0; column < columns; ++column) c[column] = a[0] * b[column * step];
  int64_t index = 1;
  for (; index + 4 <= shape.depth; index += 4) {
    for (int64_t column = 0; column < columns; ++column) {
      const T* terms = b + index * stride + column * step;
      c[column] += (a[index] * terms[0] + a[index + 1] * terms[stride]) +
                   (a[index + 2] * terms[2 * stride] + a[index + 3] * terms[3 * stride]);
    }
  }
  for (; index < shape.depth; ++index) {
    for (int64_t column = 0; column < columns; ++column)
      c[column] += a[index] * b[index * stride + column * step];
  }
}

// One row of a product, with the right side read where it lies.
template <class T>
void multiply_row(const Contraction& shape, const T* a, const T* b, T* __restrict c) {
  if (shape.b_depth_stride == 1 && shape.depth > 1) {
    for (int64_t column = 0; column < shape.columns; ++column)
      c[column] = dot(a, b + column * shape.b_column_stride, shape.depth);
    return;
  }
  if (shape.b_column_stride == 1)
    return add_rows(shape, a, b, c, std::integral_constant<int64_t, 1>());
  add_rows(shape, a, b, c, shape.b_column_stride);
}

// Calls visit(index, a_offset, b_offset) for the matrices [first, last).
template <class Visit>
void for_each_matrix(const Contraction& shape, int64_t first, int64_t last, const Visit& visit) {
  const int inner = shape.batch.rank() - 1;
  while (first < last) {
    int64_t a = 0;
    int64_t b = 0;
    for (int64_t axis = inner, rest = first; axis >= 0; rest /= shape.batch[axis--]) {
      a += rest % shape.batch[axis] * shape.a_batch_strides[axis];
      b += rest % shape.batch[axis] * shape.b_batch_strides[axis];
    }
    if (inner < 0) return visit(first, a, b);
    const int64_t end = std::min(last, (first / shape.batch[inner] + 1) * shape.batch[inner]);
    for (; first < end;
         ++first, a += shape.a_batch_strides[inner], b += shape.b_batch_strides[inner])
      visit(first, a, b);
  }
}

}  // namespace

template <class T>
void Contraction::run(const T* a, const T* b, T* c, Threads threads, Precision precision) const {
  const int64_t count = product(batch);
  const int64_t work = checked_mul(rows, depth, columns);
  const bool direct = rows == 1 || columns == 1 || depth == 1 || work <= kSmallProduct;
  using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  const auto multiply_matrix = [&](int64_t index, int64_t a_offset, int64_t b_offset) {
    T* result = c + index * rows * columns;
    if (work == 1) {
      *result =
          static_cast<T>(static_cast<Wrapping>(a[a_offset]) * static_cast<Wrapping>(b[b_offset]));
    } else if (direct) {
      threads.for_range(
          rows, work < kStreamingGrain ? rows : rows_per_task(depth * columns),
          [&](int64_t first, int64_t last) {
            for (int64_t row = first; row < last; ++row) {
              multiply_row(*this,
                           reinterpret_cast<const Wrapping*>(a + a_offset + row * a_row_stride),
                           reinterpret_cast<const Wrapping*>(b + b_offset),
                           reinterpret_cast<Wrapping*>(result + row * columns));
            }
          });
    } else {
      multiply<T>({a + a_offset, a_row_stride}, {b + b_offset, b_depth_stride, b_column_stride},
                  result, rows, depth, columns, threads, precision);
    }
  };
  (count >= threads.count() ? threads : Threads())
      .for_range(count, rows_per_task(work), [&](int64_t first, int64_t last) {
        for_each_matrix(*this, first, last, multiply_matrix);
      });
}

template void Contraction::run(const float*, const float*, float*, Threads, Precision) const;
template void Contraction::run(const double*, const double*, double*, Threads, Precision) const;
template void Contraction::run(const int64_t*, const int64_t*, int64_t*, Threads, Precision) const;

}  // namespace sard::ops

#pragma once

#include <optional>
#include <type_traits>

#include "ops/common/dynamic_product.h"
#include "ops/common/matrix_product.h"

namespace sard::ops {

template <class T>
struct OutputRows {
  T* data;
  int64_t stride;
  bool accumulates = false;  // adds to what is there
};

// The right side of matrix products in float or double, rearranged once. It keeps no pointer to the
// matrix that it was made from.
template <class T>
class LinearMap {
 public:
  LinearMap() = default;
  LinearMap(Matrix<T> matrix, int64_t depth, int64_t columns,
            Precision precision = Precision::kFloat);
  // For float only.
  explicit LinearMap(DynamicProduct quantized) : quantized_(std::move(quantized)) {}

  // y = x * matrix + bias, where the rows of x lie `x_stride` apart and `bias` may be null.
  void apply(const T* x, int64_t x_stride, int64_t rows, OutputRows<T> y, const T* bias = nullptr,
             Threads threads = {}) const;

  // The same bits, with the matrix read from its end. Taking turns with `apply`, each starts on
  // what the other left in the cache.
  void apply_backwards(const T* x, int64_t x_stride, int64_t rows, OutputRows<T> y,
                       const T* bias = nullptr, Threads threads = {}) const;

  void transfer(auto& archive) { archive(depth_, columns_, elements_, quantized_); }

 private:
  int64_t depth_ = 0;
  int64_t columns_ = 0;
  std::conditional_t<std::is_same_v<T, float>, kernels::PackedMatrix, Array<T>> elements_;
  std::optional<DynamicProduct> quantized_;  // in place of all the above
};

}  // namespace sard::ops

// The constant right sides of a network's products, arranged for the fastest method.
#pragma once

#include "base/function_ref.h"
#include "kernels/gemm.h"

namespace sard::kernels {

// Where the columns [first_column, first_column + width) go, as [depth][width]. Those past the
// matrix's end must be zero.
struct PanelPlace {
  int64_t first_column;
  int64_t width;  // a power of two
  float* data;    // aligned like a Buffer
  int64_t matrix_stride;
};

void pack_panel(const MatrixView& matrix, int64_t first_column, int64_t width, float* panel);

// One or more matrices of one shape.
class WeightMatrices {
 public:
  enum class Method { kPlain, kDots };

  static Method method_for(int64_t depth, int64_t columns);

  WeightMatrices() = default;
  // `fill` writes one panel of every matrix.
  WeightMatrices(int64_t count, int64_t depth, int64_t columns, Method method,
                 FunctionRef<void(const PanelPlace&)> fill);
  WeightMatrices(const MatrixView& matrix, Method method);

  explicit operator bool() const { return columns_ > 0; }
  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }

  Method method() const { return method_; }
  Panels panels(int64_t matrix) const {
    return {panels_.data() + matrix * matrix_size_, depth(), columns()};
  }

  // As `gemm`.
  void multiply(int64_t matrix, const float* a, int64_t a_stride, int64_t rows, float* c,
                int64_t c_stride, const Epilogue& epilogue, Threads threads) const;

 private:
  void lay_along_depth(int64_t count);

  int64_t depth_ = 0;
  int64_t columns_ = 0;
  Method method_ = Method::kPlain;
  int64_t matrix_size_ = 0;
  Array<float> panels_;
};

}  // namespace sard::kernels

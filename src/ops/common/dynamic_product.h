// Floats, quantized as DynamicQuantizeLinear does, times a constant matrix of bytes.
#pragma once

#include "kernels/gemm/integer_gemm.h"
#include "tensor/tensor.h"

namespace sard::ops {

class DynamicProduct {
 public:
  DynamicProduct() = default;
  // Takes one matrix out of a stack of them. The other two tensors have a row for each matrix, of
  // one number or of one for each column. If quantized `by_row`, rows do not affect each other.
  DynamicProduct(const Tensor& matrices, const Tensor& scales, const Tensor& zero_points,
                 int64_t index, bool by_row);

  // Whether the constructor can take such tensors.
  static bool accepts(const Shape& matrices, const Shape& scales, const Shape& zero_points);

  // y = x * matrix + bias + addend. The last two may be null, and the addend may be y.
  void apply(const float* x, int64_t x_stride, int64_t rows, float* y, int64_t y_stride,
             const float* bias, const float* addend, Threads threads) const;

  void transfer(auto& archive) { archive(weights_, scales_, zero_points_, by_row_); }

 private:
  kernels::PackedMatrix weights_;
  Tensor scales_;
  Tensor zero_points_;
  bool by_row_ = false;
};

}  // namespace sard::ops

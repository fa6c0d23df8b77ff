#include "ops/common/dynamic_product.h"

#include "ops/common/byte_coding.h"

namespace sard::ops {

DynamicProduct::DynamicProduct(const Tensor& matrices, const Tensor& scales,
                               const Tensor& zero_points, int64_t index, bool by_row)
    : by_row_(by_row) {
  const int64_t depth = matrices.dim(1);
  const int64_t columns = matrices.dim(2);
  weights_ = kernels::prepack(
      kernels::ByteMatrix{matrices.data<uint8_t>() + index * depth * columns,
                          matrices.type() == DType::kInt8, depth, columns, columns},
      true);
  const auto by_column = [&](const Tensor& rows, DType type) {
    const int64_t count = rows.size() / rows.dim(0);
    const Tensor row = rows.part(index * count, {count});
    return one_for_each(&row, columns, type);
  };
  scales_ = by_column(scales, DType::kFloat32);
  zero_points_ = by_column(zero_points, DType::kInt32);
}

bool DynamicProduct::accepts(const Shape& matrices, const Shape& scales, const Shape& zero_points) {
  const auto fits = [&](const Shape& shape) {
    return shape == Shape{matrices[0]} || shape == Shape{matrices[0], matrices[2]};
  };
  return matrices.rank() == 3 && fits(scales) && fits(zero_points);
}

void DynamicProduct::apply(const float* x, int64_t x_stride, int64_t rows, float* y,
                           int64_t y_stride, const float* bias, const float* addend,
                           Threads threads) const {
  const int64_t depth = weights_.depth;
  const Array<uint8_t> codes(checked_mul(rows, depth));
  // Rows that share a range form a group.
  const int64_t groups = by_row_ ? rows : 1;
  const int64_t group_rows = by_row_ ? 1 : rows;
  const Array<float> scales(groups);
  const Array<int32_t> zeros(groups);
  for (int64_t group = 0; group < groups; ++group) {
    kernels::Range range;
    for (int64_t row = group; row < group + group_rows; ++row)
      range = joined(range, kernels::range_with_zero(x + row * x_stride, depth));
    const kernels::ByteCoding coding = kernels::coding_for(range);
    const auto zero = static_cast<float>(coding.zero_point);
    for (int64_t row = group; row < group + group_rows; ++row)
      kernels::quantize({&coding.scale, &zero}, x + row * x_stride, &codes[row * depth], depth);
    scales[group] = coding.scale;
    zeros[group] = coding.zero_point;
  }
  kernels::integer_gemm({codes.data(), false, rows, depth, depth}, weights_,
                        {zeros.data(), by_row_ ? 1 : 0, zero_points_.data<int32_t>()},
                        {.kind = kernels::IntegerOutput::Kind::kFloats,
                         .data = y,
                         .row_stride = y_stride,
                         .scale = by_row_ ? 1 : scales[0],
                         .scales = scales_.data<float>(),
                         .row_scales = by_row_ ? scales.data() : nullptr,
                         .shifts = bias,
                         .addend = addend},
                        threads);
}

}  // namespace sard::ops

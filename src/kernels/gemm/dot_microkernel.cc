// For matrices with so few columns that vectors are better laid along the depth.
#include "kernels/gemm/arithmetics.h"
#include "kernels/gemm/microkernel.h"

#define SARD_KERNEL_FILE "kernels/gemm/dot_microkernel.cc"
#include "kernels/simd/simd.h"

#include "kernels/simd/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

HWY_INLINE float dot(const float* left, const float* right, int64_t depth) {
  FloatVector even = splat(0);
  FloatVector odd = splat(0);
  int64_t index = 0;
  for (; index + 2 * kLanes <= depth; index += 2 * kLanes) {
    even = hn::MulAdd(hn::LoadU(kFloats, left + index), hn::LoadU(kFloats, right + index), even);
    odd = hn::MulAdd(hn::LoadU(kFloats, left + index + kLanes),
                     hn::LoadU(kFloats, right + index + kLanes), odd);
  }
  for (; index < depth; index += kLanes) {
    even = hn::MulAdd(load_up_to(left + index, depth - index),
                      load_up_to(right + index, depth - index), even);
  }
  return sum_of_lanes(hn::Add(even, odd));
}

void multiply(const GemmBlock& block) {
  const Epilogue& epilogue = block.epilogue;
  const auto* b = reinterpret_cast<const float*>(block.panels);
  for (int64_t row = 0; row < block.rows; ++row) {
    const auto* a = reinterpret_cast<const float*>(block.a + row * block.a_stride);
    for (int64_t column = 0; column < block.columns; ++column) {
      float sum = dot(a, b + column * block.depth, block.depth);
      if (epilogue.bias != nullptr) sum += epilogue.bias[column];
      if (epilogue.addend != nullptr) sum += epilogue.addend[row * epilogue.addend_stride + column];
      block.c[row * block.call.c_stride + column] = sum;
    }
  }
}

constexpr Microkernel kDots = {.tile_rows = 1,
                               .panel_width = 1,
                               .a_bits = 32,
                               .b_bits = 32,
                               .fewest_block_rows = 256,
                               .most_block_rows = 256,
                               .task_work = kStreamingGrain,
                               .multiply = multiply};

}  // namespace

const Microkernel* dot_microkernel() { return &kDots; }

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

PackedMatrix prepack_dots(const MatrixView& matrix) {
  if (matrix.columns > 4 || matrix.rows < 32 * matrix.columns) return {};
  const PackedMatrix packed = allocate_panels(*SARD_DISPATCH(dot_microkernel)(), matrix.rows,
                                              matrix.columns, matrix.rows * int64_t{sizeof(float)});
  auto* panels = reinterpret_cast<float*>(packed.storage.data());
  for (int64_t column = 0; column < matrix.columns; ++column)
    read_panel(matrix, column, 1, panels + column * matrix.rows);
  return packed;
}

}  // namespace sard::kernels
#endif

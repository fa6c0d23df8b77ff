// Rearranges a matrix into panels of floats, or of halves where those hold it exactly.
#include <cstring>

#include "kernels/gemm/arithmetics.h"
#include "kernels/gemm/float_microkernel.h"
#include "kernels/movement/transpose.h"
#include "tensor/convert.h"

#define SARD_KERNEL_FILE "kernels/gemm/float_prepack.cc"
#include "kernels/simd/simd.h"

#include "kernels/simd/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

// `width` is a multiple of the lanes.
void copy_whole_panel(const float* source, int64_t stride, int64_t rows, int64_t width,
                      float* HWY_RESTRICT panel) {
  for (int64_t row = 0; row < rows; ++row, source += stride, panel += width) {
    for (int64_t column = 0; column < width; column += kLanes)
      hn::Store(hn::LoadU(kFloats, source + column), kFloats, panel + column);
  }
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {
namespace {

// As read_panel, for elements as they are.
template <class T>
void copy_panel(const MatrixView& matrix, int64_t first, int64_t width, T* panel) {
  if (matrix.taps > 1) {
    MatrixView stored = matrix;
    stored.taps = 1;
    const Array<T> rows(matrix.rows * width);
    copy_panel(stored, first, width, rows.data());
    for (int64_t tap = 0; tap < matrix.taps; ++tap) {
      for (int64_t row = tap; row < matrix.rows; row += matrix.taps, panel += width)
        std::copy_n(&rows[row * width], width, panel);
    }
    return;
  }
  const int64_t columns = std::min(width, matrix.columns - first);
  const T* source = static_cast<const T*>(matrix.data) + first * matrix.column_stride;
  if constexpr (std::is_same_v<T, float>) {
    if (matrix.column_stride == 1 && columns == width && width >= float_panel_width())
      return SARD_DISPATCH(copy_whole_panel)(source, matrix.row_stride, matrix.rows, width, panel);
  }
  if (columns < width) std::fill_n(panel, matrix.rows * width, T{0});
  if (matrix.row_stride == 1) {
    return transpose_2d(source, matrix.column_stride, panel, width, columns, matrix.rows,
                        sizeof(T));
  }
  for (int64_t row = 0; row < matrix.rows; ++row, source += matrix.row_stride, panel += width) {
    if (matrix.column_stride == 1) {
      std::copy_n(source, columns, panel);
    } else {
      for (int64_t at = 0; at < columns; ++at) panel[at] = source[at * matrix.column_stride];
    }
  }
}

PackedMatrix prepack_halves(const MatrixView& matrix, DType type) {
  if (matrix.type != type && matrix.type != DType::kFloat32) return {};
  const Microkernel& kernel = float_microkernel(type);
  const int64_t width = kernel.panel_width;
  const int64_t size = checked_mul(matrix.rows, width);
  const auto is_exact = [&](const float* floats, int64_t count, uint16_t* halves, float* back) {
    convert_elements(DType::kFloat32, floats, type, halves, count);
    convert_elements(type, halves, DType::kFloat32, back, count);
    return std::memcmp(floats, back, count * sizeof(float)) == 0;
  };
  const bool narrows = matrix.type != type;
  // Most matrices give themselves away at once.
  uint16_t half = 0;
  float back = 0;
  if (narrows && !is_exact(static_cast<const float*>(matrix.data), 1, &half, &back)) return {};

  const PackedMatrix packed = allocate_panels(kernel, matrix.rows, matrix.columns, 2 * size);
  const Array<float> floats(narrows ? 2 * size : 0);
  auto* panel = reinterpret_cast<uint16_t*>(packed.storage.data());
  for (int64_t first = 0; first < matrix.columns; first += width, panel += size) {
    if (!narrows) {
      copy_panel(matrix, first, width, panel);
      continue;
    }
    copy_panel(matrix, first, width, floats.data());
    if (!is_exact(floats.data(), size, panel, floats.data() + size)) return {};
  }
  return packed;
}

}  // namespace

void read_panel(const MatrixView& matrix, int64_t first, int64_t width, float* panel) {
  if (matrix.type == DType::kFloat32) return copy_panel(matrix, first, width, panel);
  const Array<uint16_t> halves(matrix.rows * width);
  copy_panel(matrix, first, width, halves.data());
  convert_elements(matrix.type, halves.data(), DType::kFloat32, panel, halves.size());
}

int64_t float_panel_width() { return float_microkernel().panel_width; }

int64_t float_panels_size(int64_t depth, int64_t columns) {
  return checked_mul(depth, round_up(columns, float_panel_width()));
}

PackedMatrix view_float_panels(const float* panels, int64_t depth, int64_t columns) {
  const Microkernel& kernel = float_microkernel();
  return {&kernel, depth, columns, depth * kernel.panel_width * int64_t{sizeof(float)},
          reinterpret_cast<const std::byte*>(panels)};
}

PackedMatrix pack_float_panels(const MatrixView& matrix, float* panels, Threads threads) {
  const int64_t width = float_panel_width();
  threads.for_range(matrix.rows > 0 ? ceil_div(matrix.columns, width) : 0,
                    rows_per_task(matrix.rows * width), [&](int64_t panel, int64_t end) {
                      for (; panel < end; ++panel)
                        read_panel(matrix, panel * width, width,
                                   panels + panel * width * matrix.rows);
                    });
  return view_float_panels(panels, matrix.rows, matrix.columns);
}

PackedMatrix pack_float_panels(const MatrixView& matrix) {
  Array<std::byte> storage(
      checked_mul(float_panels_size(matrix.rows, matrix.columns), sizeof(float)));
  PackedMatrix packed = pack_float_panels(matrix, reinterpret_cast<float*>(storage.data()));
  packed.storage = std::move(storage);
  return packed;
}

PackedMatrix view_columns(const PackedMatrix& b, int64_t first, int64_t count) {
  PackedMatrix view = b;
  view.columns = count;
  view.panels += first / b.kernel->panel_width * b.panel_bytes;
  return view;
}

PackedMatrix prepack_exact_bfloat16(const MatrixView& matrix) {
  return prepack_halves(matrix, DType::kBfloat16);
}

PackedMatrix prepack_exact_float16(const MatrixView& matrix) {
  return prepack_halves(matrix, DType::kFloat16);
}

}  // namespace sard::kernels
#endif

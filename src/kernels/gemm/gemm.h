// GEMM: C = epilogue(A * B), where B has been prepacked for one of the microkernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/memory.h"
#include "base/threads.h"
#include "kernels/elementwise/activation.h"
#include "kernels/precision.h"
#include "tensor/dtype.h"

namespace sard::kernels {

struct Microkernel;

inline constexpr int64_t kLineFloats = kBufferAlignment / sizeof(float);  // in a line of the cache

inline constexpr int64_t kScaleBlock = 128;  // terms that share a scale in fixed point

// Element (row, column) is at row * row_stride + column * column_stride.
struct MatrixView {
  const void* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
  DType type = DType::kFloat32;  // or float16 or bfloat16
  // A filter's rows lie by channel and then by tap, and are packed by tap and then by channel.
  int64_t taps = 1;

  static MatrixView dense(const void* data, int64_t rows, int64_t columns,
                          DType type = DType::kFloat32) {
    return {data, rows, columns, columns, 1, type};
  }
  MatrixView transposed() const { return {data, columns, rows, column_stride, row_stride, type}; }
};

// B, as panels of neighbouring columns in the form that its microkernel reads. Its bytes hold no
// pointers. Copies share them.
struct PackedMatrix {
  const Microkernel* kernel = nullptr;
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t panel_bytes = 0;
  const std::byte* panels = nullptr;
  Array<std::byte> storage;     // of the panels; empty in a view
  Array<std::byte> parameters;  // what the microkernel needs beside them
  // If it is rounded: how many rows of A meet each column, and the blocks of those.
  int64_t taps = 1;
  int64_t scale_block = kScaleBlock;

  explicit operator bool() const { return kernel != nullptr; }
  // Not for a view.
  void transfer(auto& archive) {
    archive.address(kernel);
    archive(depth, columns, panel_bytes, storage, parameters, taps, scale_block);
    panels = storage.data();
  }
};

// For a matrix that is used many times. It chooses the microkernel.
PackedMatrix prepack(const MatrixView& matrix, Precision precision = Precision::kFloat);

// Plain panels of floats, [panel][depth][float_panel_width()], for a matrix that is used once or
// that other code reads too. Their memory is aligned like a Buffer.
int64_t float_panel_width();
int64_t float_panels_size(int64_t depth, int64_t columns);  // in floats
PackedMatrix view_float_panels(const float* panels, int64_t depth, int64_t columns);
PackedMatrix pack_float_panels(const MatrixView& matrix, float* panels, Threads threads = {});
PackedMatrix pack_float_panels(const MatrixView& matrix);

// For a matrix that meets `rows` rows only once, which must make up for rounding it. Rounded panels
// fit the memory of those of floats.
Rounding rounding_for(Precision precision, int64_t rows, int64_t depth, int64_t columns);
PackedMatrix view_panels(Rounding rounding, const float* panels, int64_t depth, int64_t columns);
PackedMatrix pack_panels(Rounding rounding, const MatrixView& matrix, float* panels,
                         Threads threads = {});

// Writes columns [first, first + width) as [rows][width], with zeros past the matrix's end.
void read_panel(const MatrixView& matrix, int64_t first, int64_t width, float* panel);

// Some columns of a prepacked MatrixView, from a multiple of float_panel_width() on.
PackedMatrix view_columns(const PackedMatrix& b, int64_t first, int64_t count);

// C = activation(A * B + bias + addend).
struct Epilogue {
  const float* bias = nullptr;    // one per column
  const float* addend = nullptr;  // shaped like C; may be C itself, to accumulate
  int64_t addend_stride = 0;
  Activation activation;

  // For the part of C that begins at an element.
  Epilogue from(int64_t row, int64_t column) const {
    return {bias != nullptr ? bias + column : nullptr,
            addend != nullptr ? addend + row * addend_stride + column : nullptr, addend_stride,
            activation};
  }
};

// In bytes, a multiple of kBufferAlignment, for this many rows or fewer.
int64_t gemm_scratch_size(int64_t rows, const PackedMatrix& b, Threads threads);

// A has `rows` rows of b.depth floats, `a_stride` apart. Any size may be zero. `scratch` is aligned
// like a Buffer; without it, the call allocates what it needs. An element's bits do not depend on
// the thread count, nor on the number of rows unless B has low-bit weights.
void gemm(const float* a, int64_t a_stride, int64_t rows, const PackedMatrix& b, float* c,
          int64_t c_stride, const Epilogue& epilogue = {}, Threads threads = {},
          void* scratch = nullptr);

struct GemmPart {
  const PackedMatrix* b;
  float* c;
  int64_t c_stride;
  Epilogue epilogue;
};

// Several products of one A, which is then packed only once. `scratch` suits each of them.
void gemm(const float* a, int64_t a_stride, int64_t rows, std::span<const GemmPart> parts,
          Threads threads, void* scratch);

}  // namespace sard::kernels

// Exact products of 8-bit matrices. No partial result saturates, and sums wrap around in 32 bits.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/elementwise/quantize.h"
#include "kernels/gemm/gemm.h"

namespace sard::kernels {

// Element (row, column) is data[row * row_stride + column * column_stride].
struct ByteMatrix {
  const uint8_t* data = nullptr;
  bool is_signed = false;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
  bool has_slack = false;  // Three bytes past the last row may be read.
};

// Still one byte for each element. More effort goes into a matrix that `is_constant`.
PackedMatrix prepack(const ByteMatrix& matrix, bool is_constant);

// What is subtracted from the elements before they are multiplied. Each is in its matrix's range.
struct ZeroPoints {
  const int32_t* rows;  // of the left side: rows[row * row_step]
  int64_t row_step;
  const int32_t* columns;  // of the right side, one for each
};

// What becomes of the sums. Addends are shaped like the output.
struct IntegerOutput {
  enum class Kind : uint8_t {
    kSums,    // sum + bias, in int32
    kFloats,  // activation(value + addend)
    kBytes,   // the value's code; with a byte addend, the code of the two bytes' sum
  };

  Kind kind = Kind::kSums;
  void* data = nullptr;
  int64_t row_stride = 0;         // in elements
  const int32_t* bias = nullptr;  // one for each column; may be null

  // value = (sum + bias) * scale * scales[column] * row_scales[row] + shifts[column]
  float scale = 1;
  const float* scales = nullptr;
  const float* row_scales = nullptr;  // may be null, like the next two
  const float* shifts = nullptr;

  const float* addend = nullptr;
  Activation activation;

  ByteCoding coding;
  const uint8_t* byte_addend = nullptr;
  ByteCoding addend_coding;
  ByteCoding sum_coding;

  int64_t element_bytes() const { return kind == Kind::kBytes ? 1 : 4; }

  // For methods that leave it undone. The rows lie `step` apart.
  void activate(int64_t rows, int64_t columns, int64_t step = 1) const {
    if (kind == Kind::kFloats && activation.kind != Activation::Kind::kIdentity)
      activate_rows(activation, static_cast<float*>(data), rows, columns, step * row_stride);
  }

  // The part that begins at an element.
  IntegerOutput from(int64_t row, int64_t column) const {
    const auto moved = [](auto* start, int64_t by) {
      return start != nullptr ? start + by : start;
    };
    const int64_t offset = row * row_stride + column;
    IntegerOutput part = *this;
    part.data = static_cast<std::byte*>(data) + offset * element_bytes();
    part.bias = moved(bias, column);
    part.scales = moved(scales, column);
    part.row_scales = moved(row_scales, row);
    part.shifts = moved(shifts, column);
    part.addend = moved(addend, offset);
    part.byte_addend = moved(byte_addend, offset);
    return part;
  }
};

// The columns of `a` are adjacent. The rest is as for `gemm`.
void integer_gemm(const ByteMatrix& a, const PackedMatrix& b, const ZeroPoints& zero_points,
                  const IntegerOutput& output, Threads threads = {}, void* scratch = nullptr);

}  // namespace sard::kernels

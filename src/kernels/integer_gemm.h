// Exact products of 8-bit matrices. No partial result saturates, and sums wrap around in 32 bits.
#pragma once

#include <cstdint>
#include <span>

#include "base/memory.h"
#include "base/threads.h"

namespace sard::kernels {

// Element (row, column) is data[row * row_stride + column * column_stride].
struct ByteMatrix {
  const uint8_t* data = nullptr;
  bool is_signed = false;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

// The right side of a product, rearranged, and still one byte for each element.
struct PackedBytes {
  // What was taken off an element, to be multiplied apart.
  struct Excess {
    int32_t row;
    int16_t column;  // within its panel
    int16_t value;
  };

  int64_t depth = 0;
  int64_t columns = 0;
  int32_t offset = 0;    // subtracted from every element, which makes it signed
  Array<int32_t> quads;  // in panels; each holds four elements of one column
  Array<int32_t> column_sums;
  // Set by tame_weights.
  bool is_tame = false;
  Array<Excess> excesses;
  Array<int64_t> excess_starts;  // of each panel, and the end
};

PackedBytes pack_bytes(const ByteMatrix& matrix);

// Speeds up the products of a matrix that is used many times. The fastest multiplication of bytes
// adds two products in 16 bits, so the few pairs of weights that could overflow there are cut down,
// and their excess is listed. A matrix with many such pairs is left alone.
void tame_weights(PackedBytes& packed);

// What is subtracted from the elements before they are multiplied. Each is in its matrix's range.
struct ZeroPoints {
  const int32_t* rows;  // of the left side: rows[row * row_step]
  int64_t row_step;
  const int32_t* columns;  // of the right side, one for each
};

// Without `scales`, the results are the int32 sums plus the bias. With them, they are bytes:
// saturate(round(sum * scales[column] * row_scales[row]) + zero_point), with ties going to even.
struct IntegerOutput {
  void* data = nullptr;
  int64_t row_stride = 0;         // in elements
  const int32_t* bias = nullptr;  // one for each column; may be null
  const float* scales = nullptr;
  const float* row_scales = nullptr;  // may be null
  int32_t zero_point = 0;
  bool is_signed = false;
};

// The columns of `a` are adjacent. Any size may be zero.
void integer_gemm(const ByteMatrix& a, const PackedBytes& b, const ZeroPoints& zero_points,
                  const IntegerOutput& output, Threads threads = {});

// A product for each channel alone, as depthwise convolution needs.
struct ChannelProducts {
  // Pixel p's element for tap t and channel c is data[p * pixel_stride + tap_offsets[t] + c].
  const uint8_t* data;
  bool is_signed;
  int32_t zero_point;
  int64_t pixels;
  int64_t pixel_stride;
  int64_t channels;
  std::span<const int64_t> tap_offsets;
  const int32_t* weights;  // [tap, channel], with their zero points taken off
};

// Each pixel gives one row of the output.
void integer_channel_products(const ChannelProducts& products, const IntegerOutput& output);

}  // namespace sard::kernels

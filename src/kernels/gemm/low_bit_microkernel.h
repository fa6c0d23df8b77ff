// What the microkernels of low-bit products and their prepacking share.
#pragma once

#include "kernels/gemm/low_bit.h"
#include "kernels/gemm/microkernel.h"

namespace sard::kernels {

// Scales and zero points take 16 bits where that changes none of them.
enum class ParameterFormat : uint8_t { kAbsent, kBfloat16, kFloat16, kFloat32 };

// A PackedMatrix's `parameters`. A panel is a record for every block: rows of 32-bit words, one
// word for each column, then a row of scales, then one of zero points. The levels that share a word
// lie as level_shift() says.
struct LowBitLayout {
  LowBitShape shape;
  ParameterFormat scale_format = ParameterFormat::kFloat32;
  ParameterFormat zero_format = ParameterFormat::kAbsent;
  int64_t scale_offset = 0;  // in a record
  int64_t zero_offset = 0;
  int64_t record_bytes = 0;

  static const LowBitLayout& of(const PackedMatrix& b) {
    return *reinterpret_cast<const LowBitLayout*>(b.parameters.data());
  }
};

// Four neighbours have the same place in the four bytes, so one mask gives them to a dot product.
constexpr int level_shift(int index, int bits) { return index % 4 * 8 + index / 4 * bits; }

PackedMatrix pack_low_bit(const LowBitSource& source, const Microkernel& kernel);

}  // namespace sard::kernels

// Products whose operands are rounded to 16 bits. Each 32-bit word holds a pair of neighbours along
// the depth, which one instruction multiplies and adds.
//
// In fixed point, each block of a row of A is scaled to the norm kRowNorm, and each column of B so
// that none of its blocks exceeds kColumnNorm. By Cauchy and Schwarz, the sum of a block then fits
// 32 bits, whatever the data. A block that is not finite gets a scale that is not finite either.
#pragma once

#include "kernels/gemm/gemm.h"

namespace sard::kernels {

// The room that is left is for rounding, which lengthens a block by less than 6.
inline constexpr float kRowNorm = 32760;
inline constexpr float kColumnNorm = 65500;
// It moves from the rows' scales to the columns', so that sums of huge rows stay finite.
inline constexpr float kHeadroom = 0x1p20F;
// Blocks of a smaller norm may count as zeros, since their factors would overflow.
inline constexpr float kLeastNorm = 1e-30F;

inline constexpr int64_t kPairUnroll = 4;

// A rounded row, in words: its pairs, and then the scale of each block.
struct RowFormat {
  int64_t pairs() const { return round_up(depth, 2 * kPairUnroll) / 2; }
  int64_t scales() const { return round_up(pairs(), kLineFloats); }
  int64_t size() const { return scales() + round_up(ceil_div(depth, block), kLineFloats); }

  Rounding rounding;
  int64_t depth;
  int64_t block = kScaleBlock;
};

// Of each of the rows that, one for each tap, meet a column.
RowFormat row_format(const PackedMatrix& b);

// Unless `factors` is null, each row is first multiplied by them. `rounded` is aligned like a
// Buffer.
void round_rows(const RowFormat& format, const float* rows, int64_t stride, int64_t count,
                const float* factors, int32_t* rounded);

// The factors that rows need to meet these weights; null if they are not balanced.
inline const float* balance_of(const PackedMatrix& b) {
  return reinterpret_cast<const float*>(b.parameters.data());
}

// Empty if fixed point does not suit the weights. With `keeps_taps`, each tap meets a row of its
// own.
PackedMatrix prepack_rounded(const MatrixView& matrix, Rounding rounding, bool keeps_taps = false,
                             int64_t block = kScaleBlock);

const Microkernel& rounded_microkernel(Rounding rounding);

// An A that has been rounded already. All offsets are in words.
struct RoundedRows {
  const int32_t* data;
  const int64_t* offsets = nullptr;  // of each row, unless they follow each other
  const int64_t* taps = nullptr;     // from a row to those of its taps, unless B has only one
};

void gemm(const RoundedRows& a, int64_t rows, const PackedMatrix& b, float* c, int64_t c_stride,
          const Epilogue& epilogue = {}, Threads threads = {});

}  // namespace sard::kernels

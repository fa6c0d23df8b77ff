// Matrix products in float whose right side has 2, 4 or 8 bits an element, and stays that small.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/gemm.h"

namespace sard::kernels {

// Down each column, a block of elements shares a scale and a zero point. An element stands for
// (level - zero point) * scale.
struct LowBitShape {
  int64_t depth = 0;
  int64_t columns = 0;
  int64_t block_size = 0;  // a power of two, from 16
  int bits = 4;

  int64_t blocks() const { return ceil_div(depth, block_size); }
  int64_t padded_depth() const { return round_up(depth, block_size); }
  int64_t block_bytes() const { return block_size / 8 * bits; }
  int middle_level() const { return 1 << (bits - 1); }
};

struct LowBitSource {
  LowBitShape shape;
  const uint8_t* levels;     // [columns, blocks, block_bytes], low bits first
  const float* scales;       // [columns, blocks]
  const float* zero_points;  // the same; null if all are the middle level
};

// Scales and zero points take 16 bits where that changes none of them.
enum class ParameterFormat : uint8_t { kAbsent, kBfloat16, kFloat16, kFloat32 };

// Panels of low_bit_panel_width() columns, each a record for every block: rows of 32-bit words, one
// word for each column, then a row of scales, then one of zero points. The levels that share a word
// lie as level_shift() says.
struct LowBitPanels {
  LowBitShape shape;
  const std::byte* data = nullptr;
  ParameterFormat scale_format = ParameterFormat::kFloat32;
  ParameterFormat zero_format = ParameterFormat::kAbsent;
  int64_t scale_offset = 0;  // in a record
  int64_t zero_offset = 0;
  int64_t record_bytes = 0;
};

// Four neighbours have the same place in the four bytes, so one mask gives them to a dot product.
constexpr int level_shift(int index, int bits) { return index % 4 * 8 + index / 4 * bits; }

int64_t low_bit_panel_width();

class LowBitMatrix {
 public:
  LowBitMatrix() = default;
  explicit LowBitMatrix(const LowBitSource& source);

  const LowBitPanels& panels() const { return panels_; }

 private:
  Array<std::byte> storage_;
  LowBitPanels panels_;
};

struct LowBitInput {
  const float* data = nullptr;  // dense rows of the matrix's depth
  int64_t rows = 0;
  // Lets each block be rounded to 8 bits with a scale of its own, where that is faster.
  bool may_round = false;
};

// In bytes; it never shrinks as the depth grows. The input's data is not read.
int64_t low_bit_scratch_size(const LowBitInput& a, const LowBitShape& b, Threads threads);

// C = epilogue(A * B), in dense rows. `scratch` is aligned like a Buffer. An element's bits do not
// depend on the thread count.
void low_bit_gemm(const LowBitInput& a, const LowBitPanels& b, float* c, const Epilogue& epilogue,
                  std::byte* scratch, Threads threads = {});

}  // namespace sard::kernels

// What the GEMM driver asks of an arithmetic. docs/adding-a-microkernel.md walks through one.
#pragma once

#include <algorithm>

#include "kernels/gemm/gemm.h"

namespace sard::kernels {

struct IntegerOperands;
struct RoundedRows;

// One product. Integer products have `integer`, and C only if their results are floats.
struct GemmCall {
  const std::byte* a;
  int64_t a_stride;  // in bytes
  int64_t rows;
  const PackedMatrix& b;
  float* c;
  int64_t c_stride;
  Epilogue epilogue;
  const IntegerOperands* integer = nullptr;
  const RoundedRows* rounded = nullptr;  // if `a` is no floats
};

// The part of a product that fits the cache. Its pointers are at its first row and column,
// and that of A at its first term too.
struct GemmBlock {
  const GemmCall& call;
  int64_t first_row;
  int64_t rows;
  int64_t first_column;
  int64_t columns;
  int64_t first_term;  // along the depth
  int64_t depth;
  const std::byte* a;  // packed, if the microkernel packs it
  int64_t a_stride;    // in bytes
  const std::byte* panels;
  bool panels_are_cached;  // so there is no need to prefetch
  float* c;
  // The microkernel adds the bias and the addend. The activation is a clamp that it has offered to
  // do, or none.
  Epilogue epilogue;
  std::byte* work;
};

struct Microkernel {
  // The register tile. A block has whole panels, but for the matrix's last.
  int64_t tile_rows;
  int64_t panel_width;
  // The columns of a tile of at most half as many rows, if that is wider.
  int64_t gemv_width = 0;

  // These size the blocks. The bits are those of an element as the tile reads it.
  int a_bits;
  int b_bits;
  int64_t fewest_block_rows;  // A block may have twice these, or what the product has.
  int64_t most_block_rows;
  int64_t most_block_depth = 0;  // 0: all of it
  // Multiply-adds below which a task does not pay for being handed to another thread.
  double task_work;

  void (*multiply)(const GemmBlock& block);
  bool clamps = false;

  // Optional: how A is packed, a strip at a time, into `row_bytes` for each row.
  int64_t (*row_bytes)(const PackedMatrix& b) = nullptr;
  void (*pack_strip)(const GemmCall& call, int64_t first_row, int64_t rows,
                     std::byte* strip) = nullptr;
  bool (*reads_in_place)(const GemmCall& call) = nullptr;  // the calls that need no packing
  bool packs_rows_apart = false;                           // so a strip may have any height
  Rounding rounding = Rounding::kNone;

  // Optional: the bytes of `work` for a block of this depth and width.
  int64_t (*work_bytes)(int64_t depth, int64_t columns) = nullptr;

  // Optional: what takes over from `many_rows` on, such as one that widens the weights first.
  int64_t many_rows = 0;
  const Microkernel* for_many_rows = nullptr;

  // Optional: what takes the calls whose A this would be slow on. It must give the same bits.
  bool (*suits)(const GemmCall& call) = nullptr;
  const Microkernel* otherwise = nullptr;
};

// Rows in strips of nearly equal height, since a short one has too few sums to keep the units busy.
// The taller ones come first.
struct Strips {
  Strips(int64_t rows, int64_t tallest)
      : count(ceil_div(rows, tallest)), short_height(rows / count), taller(rows % count) {}

  int64_t begin(int64_t strip) const { return strip * short_height + std::min(strip, taller); }
  int64_t height(int64_t strip) const { return short_height + (strip < taller ? 1 : 0); }

  int64_t count;
  int64_t short_height;
  int64_t taller;
};

// With room for its panels, which are yet to be written.
PackedMatrix allocate_panels(const Microkernel& kernel, int64_t depth, int64_t columns,
                             int64_t panel_bytes);

void run_gemm(const GemmCall& call, Threads threads, void* scratch);

}  // namespace sard::kernels

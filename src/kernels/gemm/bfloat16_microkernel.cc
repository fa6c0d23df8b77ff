// Products in which both sides are rounded to bfloat16, and the sums are floats. A panel of B stays
// in the cache while the strips of A pass by, which need so little bandwidth that any cache will
// do.
#include "base/cpu.h"
#include "kernels/gemm/arithmetics.h"
#include "kernels/gemm/bfloat16_tile.h"
#include "kernels/gemm/microkernel.h"

namespace sard::kernels {
namespace {

using bfloat16::kPanelWidth;
using bfloat16::kTileRows;

// A step is two neighbours along the depth, in the room of a float.
int64_t steps_of(int64_t depth) { return ceil_div(depth, 2); }

int64_t row_bytes(const PackedMatrix& b) {
  return round_up(steps_of(b.depth), kLineFloats) * int64_t{sizeof(float)};
}

void round_strip(const GemmCall& call, int64_t first_row, int64_t rows, std::byte* strip) {
  bfloat16::best_routines().round_strip(
      reinterpret_cast<const float*>(call.a + first_row * call.a_stride),
      call.a_stride / int64_t{sizeof(float)}, rows, call.b.depth, reinterpret_cast<float*>(strip));
}

void prefetch_rows(const float* row, int64_t stride, int64_t rows) {
  for (; rows > 0; --rows, row += stride) {
    for (int64_t column = 0; column < kPanelWidth; column += kLineFloats)
      __builtin_prefetch(row + column, 0, 2);
  }
}

void multiply(const GemmBlock& block) {
  // A tile asks for one address with each row of the panel that it reads.
  constexpr int64_t kRowBytes = kPanelWidth * sizeof(float);
  const auto multiply_tile = bfloat16::best_routines().multiply_tile;
  const Strips strips(block.rows, kTileRows);
  const int64_t panel_bytes = block.call.b.panel_bytes;
  // Rows so few that they only wait for memory do best with one stream from it, not two.
  const int64_t lead = block.rows <= 4 ? 4096 : panel_bytes;
  const std::byte* panel = block.panels;
  for (int64_t column = 0; column < block.columns; column += kPanelWidth, panel += panel_bytes) {
    bfloat16::Tile tile = {.panel = reinterpret_cast<const float*>(panel),
                           .steps = steps_of(block.depth),
                           .width = std::min(kPanelWidth, block.columns - column),
                           .c_stride = block.call.c_stride,
                           .addend_stride = block.epilogue.addend_stride,
                           .prefetch = reinterpret_cast<const char*>(panel + lead),
                           .prefetch_step = ceil_div(kRowBytes, strips.count)};
    for (int64_t strip = 0; strip < strips.count; ++strip) {
      const int64_t row = strips.begin(strip);
      const Epilogue epilogue = block.epilogue.from(row, column);
      tile.strip = reinterpret_cast<const float*>(block.a + row * block.a_stride);
      tile.c = block.c + row * tile.c_stride + column;
      tile.bias = epilogue.bias;
      tile.addend = epilogue.addend;
      prefetch_rows(tile.c, tile.c_stride, strips.height(strip));
      if (tile.addend != nullptr)
        prefetch_rows(tile.addend, tile.addend_stride, strips.height(strip));
      multiply_tile(tile, strips.height(strip));
      tile.prefetch += tile.steps * tile.prefetch_step;
    }
  }
}

constexpr Microkernel kBfloat16 = {.tile_rows = kTileRows,
                                   .panel_width = kPanelWidth,
                                   .a_bits = 16,
                                   .b_bits = 16,
                                   .fewest_block_rows = int64_t{8} * kTileRows,
                                   .most_block_rows = int64_t{8} * kTileRows,
                                   .task_work = 200'000,
                                   .multiply = multiply,
                                   .row_bytes = row_bytes,
                                   .pack_strip = round_strip};

}  // namespace

PackedMatrix prepack_rounded_bfloat16(const MatrixView& matrix) {
  const int64_t steps = steps_of(matrix.rows);
  const PackedMatrix packed = allocate_panels(kBfloat16, matrix.rows, matrix.columns,
                                              checked_mul(steps, kPanelWidth, sizeof(float)));
  const Array<float> rows(checked_mul(2 * steps, kPanelWidth), 0.0F);
  auto* panel = reinterpret_cast<float*>(packed.storage.data());
  for (int64_t first = 0; first < matrix.columns; first += kPanelWidth) {
    read_panel(matrix, first, kPanelWidth, rows.data());
    bfloat16::best_routines().round_panel(rows.data(), steps, panel + first * steps);
  }
  return packed;
}

}  // namespace sard::kernels

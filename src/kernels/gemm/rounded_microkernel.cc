// Describes rounded products to the driver.
#include "kernels/gemm/microkernel.h"
#include "kernels/gemm/rounded_tile.h"

#define SARD_KERNEL_FILE "kernels/gemm/rounded_microkernel.cc"
#include "kernels/simd/simd.h"

#include "kernels/gemm/tile_shape-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kWordBytes = sizeof(int32_t);

int64_t row_bytes(const PackedMatrix& b) { return row_format(b).size() * kWordBytes; }

void pack_rows(const GemmCall& call, int64_t first_row, int64_t rows, std::byte* place) {
  kernels::round_rows(
      row_format(call.b), reinterpret_cast<const float*>(call.a + first_row * call.a_stride),
      call.a_stride / kWordBytes, rows, balance_of(call.b), reinterpret_cast<int32_t*>(place));
}

bool is_rounded_already(const GemmCall& call) { return call.rounded != nullptr; }

void multiply(const GemmBlock& block) {
  const PackedMatrix& b = block.call.b;
  const RowFormat format = row_format(b);
  RoundedRows a = is_rounded_already(block.call) ? *block.call.rounded : RoundedRows();
  a.data = reinterpret_cast<const int32_t*>(block.a);
  if (a.offsets != nullptr) a.offsets += block.first_row;
  kernels::multiply_rounded(format.rounding,
                            {.a = a,
                             .a_stride = block.a_stride / kWordBytes,
                             .rows = block.rows,
                             .taps = b.taps,
                             .pairs = format.pairs(),
                             .block_pairs = format.block / 2,
                             .scales = format.scales(),
                             .panels = reinterpret_cast<const int32_t*>(block.panels),
                             .panel_stride = b.panel_bytes / kWordBytes,
                             .columns = block.columns,
                             .c = block.c,
                             .c_stride = block.call.c_stride,
                             .epilogue = block.epilogue,
                             .prefetches = !block.panels_are_cached});
}

template <Rounding kRounding>
constexpr Microkernel kRounded = {.tile_rows = kTileRows,
                                  .panel_width = kPanelWidth,
                                  .gemv_width = kStreamsUnaided ? 2 * kPanelWidth : 0,
                                  .a_bits = 16,
                                  .b_bits = 16,
                                  .fewest_block_rows = int64_t{16} * kTileRows,
                                  .most_block_rows = int64_t{32} * kTileRows,
                                  .task_work = 200'000,
                                  .multiply = multiply,
                                  .clamps = true,
                                  .row_bytes = row_bytes,
                                  .pack_strip = pack_rows,
                                  .reads_in_place = is_rounded_already,
                                  .packs_rows_apart = true,
                                  .rounding = kRounding};

}  // namespace

const Microkernel* find_rounded_microkernel(Rounding rounding) {
  return rounding == Rounding::kBfloat16 ? &kRounded<Rounding::kBfloat16>
                                         : &kRounded<Rounding::kFixedPoint>;
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

const Microkernel& rounded_microkernel(Rounding rounding) {
  return *SARD_DISPATCH(find_rounded_microkernel)(rounding);
}

RowFormat row_format(const PackedMatrix& b) {
  return {b.kernel->rounding, b.taps > 1 ? b.depth / b.taps : b.depth, b.scale_block};
}

void gemm(const RoundedRows& a, int64_t rows, const PackedMatrix& b, float* c, int64_t c_stride,
          const Epilogue& epilogue, Threads threads) {
  run_gemm({.a = reinterpret_cast<const std::byte*>(a.data),
            .a_stride = a.offsets != nullptr ? 0 : b.kernel->row_bytes(b),
            .rows = rows,
            .b = b,
            .c = c,
            .c_stride = c_stride,
            .epilogue = epilogue,
            .rounded = &a},
           threads, nullptr);
}

}  // namespace sard::kernels
#endif

// Few rows are multiplied by the weights as they lie, and many by a block of them turned into
// floats.
#include "kernels/gemm/low_bit_microkernel.h"

#include "kernels/gemm/arithmetics.h"
#include "kernels/gemm/float_microkernel.h"

#define SARD_KERNEL_FILE "kernels/gemm/low_bit_microkernel.cc"
#include "kernels/simd/simd.h"

#include "kernels/gemm/low_bit_bytes-inl.h"
#include "kernels/gemm/tile_shape-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace low_bit {
namespace {

static_assert(kWidth % kPanelWidth == 0);

// Moves a tile from `totals` to C, with the bias and the addend.
void write_totals(const GemmBlock& block, int64_t row, int64_t rows, int64_t column,
                  const float* totals) {
  const int64_t columns = std::min(kWidth, block.columns - column);
  for (; rows > 0; --rows, ++row, totals += kWidth) {
    const Epilogue epilogue = block.epilogue.from(row, column);
    float* c = block.c + row * block.call.c_stride + column;
    for (int64_t at = 0; at < columns; at += kLanes) {
      FloatVector sum = hn::Load(kFloats, totals + at);
      if (epilogue.bias != nullptr) sum += load_padded(epilogue.bias, at, columns);
      if (epilogue.addend != nullptr) sum += load_padded(epilogue.addend, at, columns);
      store_up_to(sum, c + at, columns - at);
    }
  }
}

const std::byte* panel_at(const GemmBlock& block, int64_t column) {
  return block.panels + column / kWidth * block.call.b.panel_bytes;
}

// One row times one panel, as plain sums.
template <int kBits>
HWY_NOINLINE void sum_plainly(const GemmBlock& block, int64_t row, int64_t column, float* totals) {
  const GemmCall& call = block.call;
  const auto* x = reinterpret_cast<const float*>(call.a + (block.first_row + row) * call.a_stride);
  HWY_ALIGN float weights[kSmallestBlock * kWidth];
  std::fill_n(totals, kWidth, 0.0F);
  for (int64_t first = 0; first < block.depth; first += kSmallestBlock) {
    const int64_t count = std::min(kSmallestBlock, block.depth - first);
    dequantize_panel<kBits>(LowBitLayout::of(call.b), panel_at(block, column), first, first + count,
                            {weights, weights + kLanes, weights + 2 * kLanes, weights + 3 * kLanes},
                            kWidth);
    for (int64_t at = 0; at < count * kWidth; at += kLanes)
      add_product(totals + at % kWidth, splat(x[first + at / kWidth]),
                  hn::Load(kFloats, weights + at));
  }
}

// Strips of kRows rows, and then lower ones.
template <int kBits, int kRows, class Rows>
void multiply_panel(const GemmBlock& block, const Rows& rows, int64_t row, int64_t column) {
  for (; row + kRows <= block.rows; row += kRows) {
    HWY_ALIGN float totals[kRows * kWidth];
    SARD_UNROLL for (int at = 0; at < kRows * kVectors; ++at) {
      hn::Store(hn::Zero(kFloats), kFloats, totals + at * kLanes);
    }
    rows.template multiply<kRows>(row, panel_at(block, column), totals);
    if constexpr (std::is_same_v<Rows, FloatRows<kBits>>) {
      for (int at = 0; at < kRows; ++at) {
        if (rows.is_uneven(row + at))
          sum_plainly<kBits>(block, row + at, column, totals + at * kWidth);
      }
    }
    write_totals(block, row, kRows, column, totals);
  }
  if constexpr (kRows > 1) multiply_panel<kBits, std::max(kRows - 2, 1)>(block, rows, row, column);
}

template <class Rows, int kBits>
void multiply_as_stored(const GemmBlock& block) {
  const Rows rows(LowBitLayout::of(block.call.b), block.a);
  for (int64_t column = 0; column < block.columns; column += kWidth)
    multiply_panel<kBits, Rows::kTallest>(block, rows, 0, column);
}

template <class Rows>
int64_t row_bytes(const PackedMatrix& b) {
  return Rows::row_bytes(LowBitLayout::of(b).shape);
}

template <class Rows>
void pack_strip(const GemmCall& call, int64_t first_row, int64_t count, std::byte* strip) {
  const Rows rows(LowBitLayout::of(call.b), strip);
  const int64_t stride = row_bytes<Rows>(call.b);
  for (int64_t row = first_row; row < first_row + count; ++row, strip += stride)
    rows.pack(reinterpret_cast<const float*>(call.a + row * call.a_stride), strip);
}

template <int kBits>
void dequantize_and_multiply(const GemmBlock& block) {
  auto* const floats = reinterpret_cast<float*>(block.work);
  for (int64_t first = 0; first < block.columns; first += kWidth) {
    std::array<float*, kVectors> targets = {};
    for (int at = 0; at < kVectors; ++at) {
      const int64_t column = first + at * kLanes;
      targets[at] =
          floats + column / kPanelWidth * kPanelWidth * block.depth + column % kPanelWidth;
    }
    dequantize_panel<kBits>(LowBitLayout::of(block.call.b), panel_at(block, first),
                            block.first_term, block.first_term + block.depth, targets, kPanelWidth);
  }
  kernels::multiply_unpacked(block, floats);
}

template <int kBits>
constexpr Microkernel kDequantizing = {.tile_rows = kTileRows,
                                       .panel_width = kWidth,
                                       .a_bits = 32,
                                       .b_bits = 32,
                                       .fewest_block_rows = kUnpackedBlockRows,
                                       .most_block_rows = kUnpackedBlockRows,
                                       .most_block_depth = kMostFloatBlockDepth,
                                       .task_work = 100'000,
                                       .multiply = dequantize_and_multiply<kBits>,
                                       .clamps = true,
                                       .work_bytes = unpacked_bytes};

template <class Rows, int kBits, bool kRounds>
constexpr Microkernel kStreaming = {.tile_rows = Rows::kTallest,
                                    .panel_width = kWidth,
                                    .a_bits = kRounds ? 8 : 32,
                                    .b_bits = kBits,
                                    .fewest_block_rows = 64,
                                    .most_block_rows = 128,
                                    .task_work = 40'000 * Rows::kTallest,
                                    .multiply = multiply_as_stored<Rows, kBits>,
                                    .row_bytes = row_bytes<Rows>,
                                    .pack_strip = pack_strip<Rows>,
                                    .many_rows = 5 * Rows::kTallest + 1,
                                    .for_many_rows = kRounds ? nullptr : &kDequantizing<kBits>};

template <int kBits, CpuFeatures kInstruction = kByteMatrix>
const Microkernel* find_for_bits([[maybe_unused]] CpuFeatures instruction) {
  if constexpr (kInstruction == 0) {
    return &kStreaming<FloatRows<kBits>, kBits, false>;
  } else {
    // Sums of two products of 8-bit levels would saturate.
    if constexpr ((kInstruction & kByteInstructions) != 0 &&
                  (kBits < 8 || kInstruction != kByteMultiplyAdd)) {
      if (instruction == kInstruction)
        return &kStreaming<ByteRows<kBits, kInstruction>, kBits, true>;
    }
    return find_for_bits<kBits, kInstruction / 2>(instruction);
  }
}

}  // namespace
}  // namespace low_bit

// That for floats, if there is none for the instruction.
const Microkernel* find_low_bit_microkernel(int bits, CpuFeatures instruction) {
  if (bits == 2) return low_bit::find_for_bits<2>(instruction);
  return bits == 4 ? low_bit::find_for_bits<4>(instruction)
                   : low_bit::find_for_bits<8>(instruction);
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

PackedMatrix prepack_low_bit(const LowBitSource& source, CpuFeatures instruction) {
  return pack_low_bit(source,
                      *SARD_DISPATCH(find_low_bit_microkernel)(source.shape.bits, instruction));
}

}  // namespace sard::kernels
#endif

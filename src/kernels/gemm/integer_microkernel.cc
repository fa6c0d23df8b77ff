// The left side is read as unsigned bytes and the right as signed ones. The zero points come in
// apart, through the sums of the rows and of the columns.
#include "kernels/gemm/integer_microkernel.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#define SARD_KERNEL_FILE "kernels/gemm/integer_microkernel.cc"
#include "kernels/simd/simd.h"

#include "kernels/gemm/centered_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kMostBlockRows = 136;
// Rows whose sums wait together for the weights' excesses, which cost less for many at a time.
constexpr int64_t kMaxWaitingRows = 64;
constexpr int64_t kVectorBytes = 4 * kLanes;

// A vector of a row's bytes, made unsigned, or as many as are available and zeros after.
HWY_INLINE IntVector load_quads(const uint8_t* bytes, int64_t available,
                                [[maybe_unused]] int64_t readable, bool is_signed) {
  const IntVector flip = hn::Set(kInts, is_signed ? kTopBits : 0);
#if HWY_TARGET != HWY_SCALAR
  const hn::Repartition<uint8_t, IntTag> tag;
  if (available >= kVectorBytes) return hn::Xor(hn::BitCast(kInts, hn::LoadU(tag, bytes)), flip);
  const auto flipped = hn::Xor(load_available(tag, bytes, readable), hn::BitCast(tag, flip));
  return hn::BitCast(kInts, hn::IfThenElseZero(hn::FirstN(tag, available), flipped));
#else
  int32_t quad = hn::GetLane(flip);
  std::memcpy(&quad, bytes, std::min(available, kVectorBytes));
  return hn::Xor(hn::Set(kInts, quad), flip);
#endif
}

// Calls body(offset, quads) along a row of the left side.
template <class Body>
HWY_INLINE void read_row(const ByteMatrix& a, int64_t row, const Body& body) {
  const uint8_t* from = a.data + row * a.row_stride;
  const bool is_signed = a.is_signed;
  const int64_t readable = (a.rows - 1 - row) * a.row_stride + a.columns;
  for (int64_t at = 0, depth = a.columns; at < depth; at += kVectorBytes)
    body(at, load_quads(from + at, depth - at, readable - at, is_signed));
}

template <TileMethod kMethod>
int64_t row_bytes(const PackedMatrix& b) {
  return round_up(b.depth, kBufferAlignment) * (takes_words(kMethod) ? 2 : 1);
}

template <TileMethod kMethod>
bool reads_in_place(const GemmCall& call) {
  const ByteMatrix& a = call.integer->a;
  return a.is_signed == (kMethod == TileMethod::kSignedDot) && (a.columns % 4 == 0 || a.has_slack);
}

template <TileMethod kMethod>
HWY_FLATTEN void copy_strip(const GemmCall& call, int64_t first_row, int64_t rows,
                            std::byte* strip) {
  constexpr bool kSplits = takes_words(kMethod);
  const int64_t stride = row_bytes<kMethod>(call.b) / 4;
  auto* to = reinterpret_cast<int32_t*>(strip);
  for (int64_t row = first_row; row < first_row + rows; ++row, to += stride) {
    read_row(call.integer->a, row, [=](int64_t at, IntVector quads) HWY_ATTR {
      if (kMethod == TileMethod::kSignedDot) quads = hn::Xor(quads, hn::Set(kInts, kTopBits));
      if (kSplits) hn::Store(unsigned_pairs(quads, 1), kInts, to + at / 4 + stride / 2);
      hn::Store(kSplits ? unsigned_pairs(quads, 0) : quads, kInts, to + at / 4);
    });
  }
}

template <TileMethod kMethod>
HWY_INLINE IntegerTileFunction integer_tile(int64_t rows, int64_t columns) {
#if SARD_X86_VECTORS
  if constexpr (kMethod == TileMethod::kCentered)
    return centered::kTiles[tile_index(rows, columns)];
  else
#endif
    return kIntegerTiles<kMethod>[tile_index(rows, columns)];
}

// What the tiles take off each unsigned byte of the left side.
template <TileMethod kMethod>
int32_t left_offset(const IntegerOperands& operands) {
  if (kMethod == TileMethod::kCentered) return centered::center_of(operands);
  return kMethod == TileMethod::kSignedDot ? kSignOffset : 0;
}

// A panel stays in the cache while the strips of a block pass by.
template <TileMethod kMethod>
class IntegerBlock {
 public:
  explicit IntegerBlock(const GemmBlock& block)
      : a_(block.call.integer->a),
        b_(block.call.b),
        parameters_(b_.parameters.data(), ceil_div(b_.columns, kPanelWidth), kPanelWidth),
        zero_points_(block.call.integer->zero_points),
        left_offset_(left_offset<kMethod>(*block.call.integer)),
        first_(block.first_row),
        rows_(block.rows),
        strips_(block.rows, tile_rows(kMethod)),
        quads_(ceil_div(b_.depth, 4)),
        left_(reinterpret_cast<const uint8_t*>(block.a)),
        stride_(block.a_stride),
        widened_(reinterpret_cast<int32_t*>(block.work)) {}

  HWY_FLATTEN void multiply(int64_t panel, const IntegerOutput& output) {
    const int64_t column = panel * kPanelWidth;
    const int64_t columns = b_.columns - column;
    if (columns > kPanelWidth) prefetch_columns(column + kPanelWidth, output);
    const PanelWriter writer(output, column, columns);
    HWY_ALIGN int32_t starts[kPanelWidth];
    HWY_ALIGN int32_t zeros[kPanelWidth];
    const bool is_symmetric = start_columns(column, writer, starts, zeros);
    if (!is_symmetric && !std::exchange(has_row_sums_, true)) sum_rows();

    const int64_t strips = strips_.count;
    const int32_t* weights = reinterpret_cast<const int32_t*>(b_.panels + panel * b_.panel_bytes);
    const bool has_excesses =
        parameters_.excess_starts[panel] != parameters_.excess_starts[panel + 1];
    HWY_ALIGN int32_t sums[kMaxWaitingRows * kPanelWidth];
    IntegerTile tile = {.a = left_,
                        .a_stride = stride_,
                        .b = kMethod == TileMethod::kPrewidened ? widen(weights) : weights,
                        .quads = quads_,
                        .starts = starts,
                        .prefetch = reinterpret_cast<const char*>(weights) + b_.panel_bytes,
                        .prefetch_step = ceil_div(4 * kPanelWidth / kPrefetchesPerQuad, strips)};
    if constexpr (kMethod == TileMethod::kVnni && HWY_TARGET == HWY_AVX3) {
      if (strips_.short_height >= 5 && is_symmetric && zero_points_.row_step == 0 &&
          output.row_scales == nullptr &&
          (writer.is_plain() || output.kind == IntegerOutput::Kind::kBytes)) {
        return writer.with_form([&]<OutputForm kForm>() HWY_ATTR {
          if constexpr (kForm >= OutputForm::kBytes) {
            if (!writer.is_plain()) return finish_narrow<kForm>(tile, writer, columns);
          }
          finish<kForm, true, kTileVectors>(tile, writer);
        });
      }
    }
    for (int64_t strip = 0, row = 0, waiting = 0; strip < strips; ++strip) {
      const int64_t height = strips_.height(strip);
      tile.sums = sums + waiting * kPanelWidth;
      integer_tile<kMethod>(height, columns)(tile);
      tile.skip_rows(height);
      waiting += height;
      if ((has_excesses || kWaits) && strip + 1 < strips && waiting + height <= kMaxWaitingRows)
        continue;
      if (has_excesses) add_excesses(panel, row, waiting, sums);
      if (!is_symmetric) subtract_products(&row_sums_[row], 0, waiting, zeros, sums);
      if (zero_points_.row_step != 0) {
        subtract_products(zero_points_.rows + first_ + row, a_.is_signed ? kSignOffset : 0, waiting,
                          &parameters_.column_sums[column], sums);
      }
      writer.write(sums, first_ + row, waiting);
      row += std::exchange(waiting, 0);
    }
  }

 private:
  static constexpr bool kWaits = kVectorRegisters < 32;  // One small tile is not worth a call.

  template <OutputForm kForm, bool kPlain, int kVectors>
  HWY_INLINE void finish(IntegerTile& tile, const PanelWriter& writer) const {
    const int64_t sixes = rows_ - 5 * strips_.count;
    finish_vnni_strips<6, kForm, kPlain, kVectors>(tile, writer, first_, sixes);
    finish_vnni_strips<5, kForm, kPlain, kVectors>(tile, writer, first_ + 6 * sixes,
                                                   strips_.count - sixes);
  }

  template <OutputForm kForm, int kVectors = 1>
  HWY_INLINE void finish_narrow(IntegerTile& tile, const PanelWriter& writer,
                                int64_t columns) const {
    if constexpr (kVectors < kTileVectors) {
      if (columns > kVectors * kLanes)
        return finish_narrow<kForm, kVectors + 1>(tile, writer, columns);
    }
    finish<kForm, false, kVectors>(tile, writer);
  }

  int32_t zero_of_row(int64_t row) const {
    return zero_points_.rows[(first_ + row) * zero_points_.row_step] +
           (a_.is_signed ? kSignOffset : 0);
  }

  HWY_INLINE void prefetch_columns(int64_t column, const IntegerOutput& output) const {
    const std::array<const void*, 5> lists = {parameters_.column_sums, zero_points_.columns,
                                              output.bias, output.scales, output.shifts};
    for (const void* list : lists) {
      for (int64_t at = 0; list != nullptr && at < 4 * kPanelWidth; at += kBufferAlignment)
        __builtin_prefetch(static_cast<const char*>(list) + 4 * column + at, 0, 2);
    }
  }

  void sum_rows() {
    for (int64_t row = 0; row < rows_; ++row) {
      IntVector sums = hn::Zero(kInts);
      read_row(a_, first_ + row, [&](int64_t, IntVector quads) HWY_ATTR {
        sums = hn::Add(sums, multiply_quads(quads, hn::Set(kInts, 0x01010101)));
      });
      row_sums_[row] = static_cast<int32_t>(hn::GetLane(hn::SumOfLanes(kInts, sums)) -
                                            zero_of_row(row) * b_.depth);
    }
  }

  // Gives what each column's sums start from, and its zero point. Says whether all those are zero.
  bool start_columns(int64_t column, const PanelWriter& writer, int32_t* starts,
                     int32_t* zeros) const {
    const IntVector shared_zero =
        hn::Set(kInts, (zero_points_.row_step == 0 ? zero_of_row(0) : 0) - left_offset_);
    IntVector any = hn::Zero(kInts);
    for (int64_t lane = 0; lane < kPanelWidth; lane += kLanes) {
      const int64_t available = std::clamp<int64_t>(b_.columns - column - lane, 0, kLanes);
      const IntVector column_sums = hn::Load(kInts, &parameters_.column_sums[column + lane]);
      hn::Store(hn::Sub(writer.bias(lane), hn::Mul(column_sums, shared_zero)), kInts,
                starts + lane);
      const IntVector zero = hn::IfThenElseZero(
          hn::FirstN(kInts, available),
          hn::Sub(load_available(kInts, zero_points_.columns + column + lane, available),
                  hn::Set(kInts, *parameters_.offset)));
      hn::Store(zero, kInts, zeros + lane);
      any = hn::Or(any, zero);
    }
    return hn::AllTrue(kInts, hn::Eq(any, hn::Zero(kInts)));
  }

  const int32_t* widen(const int32_t* panel) const {
    int32_t* pairs = widened_;
    for (int64_t at = 0, end = quads_ * kPanelWidth; at < end; at += kPanelWidth) {
      SARD_UNROLL
      for (int64_t column = 0; column < kPanelWidth; column += kLanes) {
        IntVector quads = hn::Load(kInts, panel + at + column);
        if (SARD_X86_VECTORS) quads = hn::Xor(quads, hn::Set(kInts, kTopBits));  // from kCentered
        hn::Store(widened_weights(quads, 0), kInts, pairs + 2 * at + column);
        hn::Store(widened_weights(quads, 1), kInts, pairs + 2 * at + kPanelWidth + column);
      }
    }
    return pairs;
  }

  void add_excesses(int64_t panel, int64_t first_row, int64_t rows, int32_t* sums) const {
    const int64_t stride = stride_;
    for (int64_t index = parameters_.excess_starts[panel];
         index < parameters_.excess_starts[panel + 1]; ++index) {
      const Excess excess = parameters_.excesses[index];
      const uint8_t* factors = left_ + first_row * stride + excess.row;
      auto* column = reinterpret_cast<uint32_t*>(sums) + excess.column;
#pragma GCC unroll 4
      for (int64_t row = 0; row < rows; ++row)
        column[row * kPanelWidth] += factors[row * stride] * excess.value;
    }
  }

  // sums[row][column] -= (by_row[row] + offset) * by_column[column]
  static void subtract_products(const int32_t* by_row, int32_t offset, int64_t rows,
                                const int32_t* by_column, int32_t* sums) {
    for (int64_t row = 0; row < rows; ++row, sums += kPanelWidth) {
      const IntVector factor = hn::Set(kInts, by_row[row] + offset);
      SARD_UNROLL
      for (int64_t lane = 0; lane < kPanelWidth; lane += kLanes) {
        const IntVector product = hn::Mul(factor, hn::Load(kInts, by_column + lane));
        hn::Store(hn::Sub(hn::Load(kInts, sums + lane), product), kInts, sums + lane);
      }
    }
  }

  const ByteMatrix& a_;
  const PackedMatrix& b_;
  IntegerParameters parameters_;
  const ZeroPoints& zero_points_;
  int32_t left_offset_;
  int64_t first_;
  int64_t rows_;
  Strips strips_;
  int64_t quads_;
  const uint8_t* left_;  // as the tiles read it
  int64_t stride_;
  int32_t* widened_;
  bool has_row_sums_ = false;
  std::array<int32_t, 2 * (kMostBlockRows + kTileRows)> row_sums_;  // less the zero points
};

template <TileMethod kMethod>
void multiply(const GemmBlock& block) {
  IntegerBlock<kMethod> rows(block);
  const int64_t end = ceil_div(block.first_column + block.columns, kPanelWidth);
  for (int64_t panel = block.first_column / kPanelWidth; panel < end; ++panel)
    rows.multiply(panel, block.call.integer->output);
}

int64_t widened_panel_bytes(int64_t depth, int64_t /*columns*/) {
  return checked_mul(round_up(depth, 4), 2 * kPanelWidth);
}

template <TileMethod kMethod>
constexpr Microkernel describe(const Microkernel* for_many_rows = nullptr) {
  return {.tile_rows = tile_rows(kMethod),
          .panel_width = kPanelWidth,
          .a_bits = takes_words(kMethod) ? 16 : 8,
          .b_bits = 8,
          .fewest_block_rows = 64,
          .most_block_rows = kMostBlockRows,
          .task_work = 400'000,
          .multiply = multiply<kMethod>,
          .row_bytes = row_bytes<kMethod>,
          .pack_strip = copy_strip<kMethod>,
          .reads_in_place = takes_words(kMethod) ? nullptr : reads_in_place<kMethod>,
          .work_bytes = kMethod == TileMethod::kPrewidened ? widened_panel_bytes : nullptr,
          .many_rows = 9,
          .for_many_rows = for_many_rows};
}

template <TileMethod kMethod>
constexpr Microkernel kDescribed = describe<kMethod>();

template <TileMethod kMethod>
const Microkernel* if_compiled() {
  if constexpr ((dot_instruction(kMethod) & kByteInstructions) != 0) return &kDescribed<kMethod>;
  return nullptr;
}

}  // namespace

const Microkernel* find_integer_microkernel(TileMethod method) {
  const Microkernel* found = nullptr;
#if SARD_X86_VECTORS
  static constexpr Microkernel kForAnyWeights = [] {
    Microkernel kernel = describe<TileMethod::kCentered>();
    kernel.row_bytes = centered::row_bytes;
    kernel.pack_strip = centered::pack_strip;
    kernel.reads_in_place = nullptr;
    kernel.suits = centered::suits;
    kernel.otherwise = &kDescribed<TileMethod::kPrewidened>;
    return kernel;
  }();
  if (method == TileMethod::kOctets) found = &kDescribed<TileMethod::kOctets>;
  if (method == TileMethod::kQuads) found = &kDescribed<TileMethod::kQuads>;
#else
  static constexpr Microkernel kForAnyWeights =
      describe<TileMethod::kWidened>(&kDescribed<TileMethod::kPrewidened>);
  if (method == TileMethod::kQuads) found = if_compiled<TileMethod::kQuads>();
#endif
  if (method == TileMethod::kVnni) found = if_compiled<TileMethod::kVnni>();
  if (method == TileMethod::kSignedDot) found = if_compiled<TileMethod::kSignedDot>();
  if (method == TileMethod::kMatrix) found = if_compiled<TileMethod::kMatrix>();
  return found != nullptr ? found : &kForAnyWeights;
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

const Microkernel& integer_microkernel(TileMethod method) {
  return *SARD_DISPATCH(find_integer_microkernel)(method);
}

void integer_gemm(const ByteMatrix& a, const PackedMatrix& b, const ZeroPoints& zero_points,
                  const IntegerOutput& output, Threads threads, void* scratch) {
  const IntegerOperands operands = {a, zero_points, output};
  const bool floats = output.kind == IntegerOutput::Kind::kFloats;
  run_gemm({reinterpret_cast<const std::byte*>(a.data), a.row_stride, a.rows, b,
            floats ? static_cast<float*>(output.data) : nullptr, output.row_stride,
            Epilogue{.activation = floats ? output.activation : Activation()}, &operands},
           threads, scratch);
}

}  // namespace sard::kernels
#endif

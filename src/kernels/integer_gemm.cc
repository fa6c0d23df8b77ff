// The left side is read as unsigned bytes and the right as signed ones. The zero points come in
// apart, through the sums of the rows and of the columns.
#include "kernels/integer_gemm.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#define SARD_KERNEL_FILE "kernels/integer_gemm.cc"
#include "kernels/simd.h"

#include "kernels/integer_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

// Multiply-adds below which a task does not pay for being handed to another thread.
constexpr double kMinTaskWork = 400'000;
constexpr int64_t kMaxBlockRows = 204;
// Rows whose sums wait together for the weights' excesses, which cost less for many at a time.
constexpr int64_t kMaxWaitingRows = 64;
constexpr int64_t kVectorBytes = 4 * kLanes;

// A vector of a row's bytes, made unsigned, or as many as are available and zeros after.
HWY_INLINE IntVector load_quads(const uint8_t* bytes, int64_t available, bool is_signed) {
  const IntVector flip = hn::Set(kInts, is_signed ? kTopBits : 0);
#if SARD_X86_VECTORS
  const hn::Repartition<uint8_t, IntTag> tag;
  if (available >= kVectorBytes) return hn::Xor(hn::BitCast(kInts, hn::LoadU(tag, bytes)), flip);
  if (HWY_TARGET == HWY_AVX3) {
    const auto flipped = hn::Xor(load_available(tag, bytes, available), hn::BitCast(tag, flip));
    return hn::BitCast(kInts, hn::IfThenElseZero(hn::FirstN(tag, available), flipped));
  }
#endif
  int32_t lanes[kLanes];
  hn::StoreU(flip, kInts, lanes);
  std::memcpy(lanes, bytes, std::min(available, kVectorBytes));
  return hn::Xor(hn::LoadU(kInts, lanes), flip);
}

TileMethod tile_method(const PackedBytes& b, int64_t rows) {
  if (b.method == PackedBytes::Method::kDot) return TileMethod::kDot;
  if (b.method == PackedBytes::Method::kQuads) return TileMethod::kQuads;
  if (b.method == PackedBytes::Method::kOctets) return TileMethod::kOctets;
  return rows > 8 ? TileMethod::kUnpacked : TileMethod::kPairs;
}

// Some rows of the product. Their part of the left side is read where it lies if the tiles can
// take it so, and is otherwise rearranged once for all panels.
class RowBlock {
 public:
  RowBlock(const ByteMatrix& a, const PackedBytes& b, const ZeroPoints& zero_points, int64_t first,
           int64_t rows)
      : a_(a),
        b_(b),
        zero_points_(zero_points),
        method_(tile_method(b, rows)),
        first_(first),
        rows_(rows),
        quads_(ceil_div(a.columns, 4)),
        left_(a.data + first * a.row_stride),
        stride_(a.row_stride) {
    const bool ends_safely = a.columns % 4 == 0 || a.has_slack;
    if (a.is_signed || takes_pairs(method_) || !ends_safely) copy_rows();
    if (method_ == TileMethod::kUnpacked) pairs_ = Array<int32_t>(2 * quads_ * kPanelWidth);
  }

  HWY_FLATTEN void multiply(int64_t panel, const IntegerOutput& output) {
    const int64_t column = panel * kPanelWidth;
    const int64_t columns = b_.columns - column;
    if (columns > kPanelWidth) prefetch_columns(column + kPanelWidth, output);
    const PanelWriter writer(output, column, columns);
    HWY_ALIGN int32_t starts[kPanelWidth];
    HWY_ALIGN int32_t zeros[kPanelWidth];
    const bool is_symmetric = start_columns(column, writer, starts, zeros);
    if (!is_symmetric && !std::exchange(has_row_sums_, true)) sum_rows();

    // Strips of nearly equal height, since a short one has too few sums to keep the units busy.
    const int64_t strips = ceil_div(rows_, tile_rows(method_));
    const int64_t short_height = rows_ / strips;
    const int64_t tall_strips = rows_ % strips;
    const int32_t* weights = b_.quads.data() + column * quads_;
    const bool has_excesses =
        !b_.excesses.empty() && b_.excess_starts[panel] != b_.excess_starts[panel + 1];
    HWY_ALIGN int32_t sums[kMaxWaitingRows * kPanelWidth];
    IntegerTile tile = {.a = left_,
                        .a_stride = stride_,
                        .b = method_ == TileMethod::kUnpacked ? unpacked(weights) : weights,
                        .quads = quads_,
                        .starts = starts,
                        .prefetch = reinterpret_cast<const char*>(weights + quads_ * kPanelWidth),
                        .prefetch_step = ceil_div(4 * kPanelWidth / kPrefetchesPerQuad, strips)};
#if HWY_TARGET == HWY_AVX3
    if (method_ == TileMethod::kDot && short_height >= 5 && writer.is_plain() && is_symmetric &&
        zero_points_.row_step == 0) {
      const int64_t sixes = rows_ - 5 * strips;
      return writer.with_form([&]<OutputForm kForm>() HWY_ATTR {
        finish_dot_strips<6, kForm>(tile, writer, first_, sixes);
        finish_dot_strips<5, kForm>(tile, writer, first_ + 6 * sixes, strips - sixes);
      });
    }
#endif
    for (int64_t strip = 0, row = 0, waiting = 0; strip < strips; ++strip) {
      const int64_t height = short_height + (strip < tall_strips ? 1 : 0);
      tile.sums = sums + waiting * kPanelWidth;
      integer_tile(method_, height, columns)(tile);
      tile.skip_rows(height);
      waiting += height;
      if (has_excesses && strip + 1 < strips && waiting + height <= kMaxWaitingRows) continue;
      if (has_excesses) add_excesses(panel, row, waiting, sums);
      if (!is_symmetric) subtract_products(&row_sums_[row], 0, waiting, zeros, sums);
      if (zero_points_.row_step != 0) {
        subtract_products(zero_points_.rows + first_ + row, a_.is_signed ? kSignOffset : 0, waiting,
                          &b_.column_sums[column], sums);
      }
      writer.write(sums, first_ + row, waiting);
      row += std::exchange(waiting, 0);
    }
  }

 private:
  int32_t zero_of_row(int64_t row) const {
    return zero_points_.rows[(first_ + row) * zero_points_.row_step] +
           (a_.is_signed ? kSignOffset : 0);
  }

  HWY_INLINE void prefetch_columns(int64_t column, const IntegerOutput& output) const {
    const std::array<const void*, 5> lists = {b_.column_sums.data(), zero_points_.columns,
                                              output.bias, output.scales, output.shifts};
    for (const void* list : lists) {
      for (int64_t at = 0; list != nullptr && at < 4 * kPanelWidth; at += kBufferAlignment)
        __builtin_prefetch(static_cast<const char*>(list) + 4 * column + at, 0, 2);
    }
  }

  // Calls body(offset, quads) along a row of the left side.
  template <class Body>
  HWY_INLINE void read_row(int64_t row, const Body& body) const {
    const uint8_t* from = a_.data + (first_ + row) * a_.row_stride;
    const bool is_signed = a_.is_signed;
    for (int64_t at = 0, depth = a_.columns; at < depth; at += kVectorBytes)
      body(at, load_quads(from + at, depth - at, is_signed));
  }

  HWY_FLATTEN void copy_rows() {
    const int64_t length = round_up(quads_, kLanes);
    const bool splits = takes_pairs(method_);
    const int64_t stride = splits ? 2 * length : length;
    copy_ = Array<int32_t>(rows_ * stride);
    for (int64_t row = 0; row < rows_; ++row) {
      read_row(row, [=, to = copy_.data() + row * stride](int64_t at, IntVector quads) HWY_ATTR {
        if (splits) hn::Store(unsigned_pairs(quads, 1), kInts, to + at / 4 + length);
        hn::Store(splits ? unsigned_pairs(quads, 0) : quads, kInts, to + at / 4);
      });
    }
    left_ = reinterpret_cast<const uint8_t*>(copy_.data());
    stride_ = 4 * stride;
  }

  void sum_rows() {
    for (int64_t row = 0; row < rows_; ++row) {
      IntVector sums = hn::Zero(kInts);
      read_row(row, [&](int64_t, IntVector quads) HWY_ATTR {
        sums = hn::Add(sums, multiply_quads(quads, hn::Set(kInts, 0x01010101)));
      });
      row_sums_[row] = static_cast<int32_t>(hn::GetLane(hn::SumOfLanes(kInts, sums)) -
                                            zero_of_row(row) * b_.depth);
    }
  }

  // Gives what each column's sums start from, and its zero point. Says whether all those are zero.
  bool start_columns(int64_t column, const PanelWriter& writer, int32_t* starts,
                     int32_t* zeros) const {
    const IntVector shared_zero = hn::Set(kInts, zero_points_.row_step == 0 ? zero_of_row(0) : 0);
    IntVector any = hn::Zero(kInts);
    for (int64_t lane = 0; lane < kPanelWidth; lane += kLanes) {
      const int64_t available = std::clamp<int64_t>(b_.columns - column - lane, 0, kLanes);
      const IntVector column_sums = hn::Load(kInts, &b_.column_sums[column + lane]);
      hn::Store(hn::Sub(writer.bias(lane), hn::Mul(column_sums, shared_zero)), kInts,
                starts + lane);
      const IntVector zero = hn::IfThenElseZero(
          hn::FirstN(kInts, available),
          hn::Sub(load_available(kInts, zero_points_.columns + column + lane, available),
                  hn::Set(kInts, b_.offset)));
      hn::Store(zero, kInts, zeros + lane);
      any = hn::Or(any, zero);
    }
    return hn::AllTrue(kInts, hn::Eq(any, hn::Zero(kInts)));
  }

  const int32_t* unpacked(const int32_t* panel) const {
    int32_t* pairs = pairs_.data();
    for (int64_t at = 0, end = quads_ * kPanelWidth; at < end; at += kPanelWidth) {
      SARD_UNROLL
      for (int64_t column = 0; column < kPanelWidth; column += kLanes) {
        const IntVector quads = hn::Load(kInts, panel + at + column);
        hn::Store(signed_pairs(quads, 0), kInts, pairs + 2 * at + column);
        hn::Store(signed_pairs(quads, 1), kInts, pairs + 2 * at + kPanelWidth + column);
      }
    }
    return pairs;
  }

  void add_excesses(int64_t panel, int64_t first_row, int64_t rows, int32_t* sums) const {
    const int64_t stride = stride_;
    for (int64_t index = b_.excess_starts[panel]; index < b_.excess_starts[panel + 1]; ++index) {
      const PackedBytes::Excess excess = b_.excesses[index];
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
  const PackedBytes& b_;
  const ZeroPoints& zero_points_;
  TileMethod method_;
  int64_t first_;
  int64_t rows_;
  int64_t quads_;
  const uint8_t* left_;  // as the tiles read it
  int64_t stride_;
  Array<int32_t> copy_;
  Array<int32_t> pairs_;
  bool has_row_sums_ = false;
  std::array<int32_t, kMaxBlockRows> row_sums_;  // with the zero points taken off
};

}  // namespace

// The rows stay in the second-level cache while the panels pass by. Where all the panels stay too,
// fewer rows keep their results close together.
int64_t integer_block_rows(const PackedBytes& b) {
  const int64_t cache = cache_sizes().level2;
  const int64_t row_bytes =
      std::max<int64_t>(b.depth, 1) * (b.method == PackedBytes::Method::kPairs ? 2 : 1);
  const int64_t most = b.depth * b.columns <= cache / 4 ? 96 : kMaxBlockRows;
  return std::clamp<int64_t>(cache * 3 / 8 / row_bytes, 24, most);
}

void integer_gemm(const ByteMatrix& a, const PackedBytes& b, const ZeroPoints& zero_points,
                  const IntegerOutput& output, Threads threads) {
  const int64_t panels = ceil_div(b.columns, kPanelWidth);
  const double work =
      static_cast<double>(std::max<int64_t>(a.rows, 4)) * static_cast<double>(b.depth * b.columns);
  if (work < 2 * kMinTaskWork) threads = Threads();
  int64_t row_blocks = ceil_div(a.rows, HWY_NAMESPACE::integer_block_rows(b));
  // Each thread should keep a part of the larger side to itself.
  const bool by_rows = a.rows >= b.columns && a.rows >= int64_t{24} * threads.count();
  const int64_t parts = by_rows ? 1 : std::min<int64_t>(panels, threads.count());
  row_blocks = std::min(a.rows, round_up(row_blocks, threads.count() / parts));
  threads.for_each(row_blocks * parts, [&](int64_t task, int) HWY_ATTR {
    const auto first_row = [&](int64_t block) {
      return a.rows / row_blocks * block + std::min(block, a.rows % row_blocks);
    };
    const int64_t first = first_row(task % row_blocks);
    const int64_t part = task / row_blocks;
    RowBlock block(a, b, zero_points, first, first_row(task % row_blocks + 1) - first);
    for (int64_t panel = panels * part / parts; panel < panels * (part + 1) / parts; ++panel)
      block.multiply(panel, output);
  });
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

int64_t integer_block_rows(const PackedBytes& b) { return SARD_DISPATCH(integer_block_rows)(b); }

void integer_gemm(const ByteMatrix& a, const PackedBytes& b, const ZeroPoints& zero_points,
                  const IntegerOutput& output, Threads threads) {
  if (a.rows > 0 && b.columns > 0) SARD_DISPATCH(integer_gemm)(a, b, zero_points, output, threads);
}

}  // namespace sard::kernels
#endif

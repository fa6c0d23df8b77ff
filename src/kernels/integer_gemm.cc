// The left side is read as unsigned bytes and the right as signed ones. The zero points come in
// afterwards, through the sums of the rows and of the columns.
#include "kernels/integer_gemm.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#define SARD_KERNEL_FILE "kernels/integer_gemm.cc"
#include "kernels/simd.h"

#include "kernels/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

// Multiply-adds below which a task does not pay for being handed to another thread.
constexpr double kMinTaskWork = 400'000;
constexpr int kIntegerTileRows = 4;
constexpr int64_t kMaxBlockRows = 96;

enum class Method : uint8_t {
  kQuads,     // bytes times bytes, for tame weights
  kPairs,     // 16 bits times 16, with the weights widened in registers
  kUnpacked,  // the same, with each panel widened once for many rows
};

// Keeps the compiler from regrouping a chain of integer additions, for which it lacks the
// registers.
HWY_INLINE void accumulate(IntVector& sum, IntVector term) {
  sum = hn::Add(sum, term);
#if SARD_X86_VECTORS
  asm volatile("" : "+v"(sum.raw));
#endif
}

constexpr int64_t kVectorBytes = 4 * kLanes;
constexpr auto kLeadingOnes = [] {
  std::array<uint8_t, 2 * kVectorBytes> bytes{};
  std::fill_n(bytes.begin(), kVectorBytes, 0xFF);
  return bytes;
}();

// A vector of bytes, or as many as are available and zeros after.
HWY_INLINE IntVector load_quads(const uint8_t* bytes, int64_t available) {
#if SARD_X86_VECTORS
  if (available >= kVectorBytes)
    return hn::BitCast(kInts, hn::LoadU(hn::Repartition<uint8_t, IntTag>(), bytes));
#endif
  int32_t lanes[kLanes] = {};
  std::memcpy(lanes, bytes, std::min(available, kVectorBytes));
  return hn::LoadU(kInts, lanes);
}

struct IntegerTile {
  const int32_t* a;  // rows of quads; or of their even pairs, and half a stride on, their odd pairs
  int64_t a_stride;
  const int32_t* b;
  int64_t quads;
  int32_t* sums;  // rows of kPanelWidth
};

template <int kRows, Method kMethod>
HWY_FLATTEN void multiply_integer_tile(const IntegerTile& tile) {
  constexpr int kHalves = kMethod == Method::kQuads ? 1 : 2;
  IntVector sums[kRows][kTileVectors];
  const int32_t* rows[kHalves][kRows];
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row) {
    SARD_UNROLL
    for (int half = 0; half < kHalves; ++half)
      rows[half][row] = tile.a + (2 * row + half) * (tile.a_stride / 2);
    SARD_UNROLL
    for (int vector = 0; vector < kTileVectors; ++vector) sums[row][vector] = hn::Zero(kInts);
  }
  const int32_t* b = tile.b;
#pragma GCC unroll 2
  for (int64_t at = 0, end = tile.quads; at < end;
       ++at, b += (kMethod == Method::kUnpacked ? 2 : 1) * kPanelWidth) {
    SARD_UNROLL
    for (int half = 0; half < kHalves; ++half) {
      IntVector weights[kTileVectors];
      SARD_UNROLL
      for (int vector = 0; vector < kTileVectors; ++vector) {
        weights[vector] = hn::Load(
            kInts, b + (kMethod == Method::kUnpacked ? half * kPanelWidth : 0) + vector * kLanes);
        if (kMethod == Method::kPairs) weights[vector] = signed_pairs(weights[vector], half);
      }
      SARD_UNROLL
      for (int row = 0; row < kRows; ++row) {
        const IntVector factors = hn::Set(kInts, rows[half][row][at]);
        SARD_UNROLL
        for (int vector = 0; vector < kTileVectors; ++vector) {
          accumulate(sums[row][vector], kMethod == Method::kQuads
                                            ? multiply_quads(factors, weights[vector])
                                            : multiply_pairs(factors, weights[vector]));
        }
      }
    }
  }
  int32_t* results = tile.sums;
  SARD_UNROLL
  for (int row = 0; row < kRows; ++row) {
    SARD_UNROLL
    for (int vector = 0; vector < kTileVectors; ++vector) {
      hn::Store(sums[row][vector], kInts, results + row * kPanelWidth + vector * kLanes);
    }
  }
}

template <Method kMethod>
constexpr std::array<void (*)(const IntegerTile&), kIntegerTileRows> kTilesOf = {
    multiply_integer_tile<1, kMethod>, multiply_integer_tile<2, kMethod>,
    multiply_integer_tile<3, kMethod>, multiply_integer_tile<4, kMethod>};

constexpr std::array kIntegerTiles = {kTilesOf<Method::kQuads>, kTilesOf<Method::kPairs>,
                                      kTilesOf<Method::kUnpacked>};

// Some rows of the product, whose part of the left side is rearranged once for all panels.
class RowBlock {
 public:
  RowBlock(const ByteMatrix& a, const PackedBytes& b, const ZeroPoints& zero_points, int64_t first,
           int64_t rows)
      : b_(b),
        zero_points_(zero_points),
        method_(b.is_tame                     ? Method::kQuads
                : rows > 2 * kIntegerTileRows ? Method::kUnpacked
                                              : Method::kPairs),
        first_(first),
        rows_(rows),
        quads_(ceil_div(a.columns, 4)),
        stride_(round_up(quads_, 2 * kLanes) * (b.is_tame ? 1 : 2)),
        a_(rows * stride_),
        pairs_(method_ == Method::kUnpacked ? Array<int32_t>(2 * quads_ * kPanelWidth)
                                            : Array<int32_t>()) {
    for (int64_t row = 0; row < rows; ++row) {
      row_zeros_[row] =
          zero_points.rows[(first + row) * zero_points.row_step] + (a.is_signed ? kSignOffset : 0);
      const int32_t sum = copy_row(a, first + row, a_.data() + row * stride_);
      row_sums_[row] = static_cast<int32_t>(sum - row_zeros_[row] * b.depth);
    }
  }

  HWY_FLATTEN void multiply(int64_t panel, const IntegerOutput& output) const {
    HWY_ALIGN int32_t sums[kMaxBlockRows * kPanelWidth];
    sum_panel(b_.quads.data() + panel * kPanelWidth * quads_, sums);
    if (b_.is_tame) add_excesses(panel, sums);
    for (int64_t lane = 0; lane < kPanelWidth && panel * kPanelWidth + lane < b_.columns;
         lane += kLanes) {
      const int64_t column = panel * kPanelWidth + lane;
      const IntVector column_sums = hn::Load(kInts, &b_.column_sums[column]);
      const IntVector zeros =
          hn::Sub(load_available(kInts, zero_points_.columns + column, b_.columns - column),
                  hn::Set(kInts, b_.offset));
      int32_t* strip = sums + lane;
      IntVector shift = hn::Zero(kInts);
      const bool symmetric = hn::AllTrue(kInts, hn::Eq(zeros, shift));
      const int32_t* row_sums = row_sums_.data();
      if (zero_points_.row_step == 0) {
        shift = hn::Mul(column_sums, hn::Set(kInts, -row_zeros_[0]));
      } else {
        subtract_products(strip, row_zeros_.data(), column_sums);
      }
      write_strip(
          output, {first_, rows_, column, b_.columns - column}, shift, [=](int64_t row) HWY_ATTR {
            const IntVector sum = hn::Load(kInts, strip + row * kPanelWidth);
            return symmetric ? sum : hn::Sub(sum, hn::Mul(zeros, hn::Set(kInts, row_sums[row])));
          });
    }
  }

 private:
  // Pads the row with zeros, and returns the sum of its unsigned bytes.
  int32_t copy_row(const ByteMatrix& a, int64_t row, int32_t* to) const {
    const IntVector flip = hn::Set(kInts, a.is_signed ? kTopBits : 0);
    const uint8_t* from = a.data + row * a.row_stride;
    const int64_t depth = a.columns;
    const int64_t readable = (a.rows - 1 - row) * a.row_stride + depth;
    const int64_t odd_pairs = method_ == Method::kQuads ? 0 : stride_ / 2;
    IntVector sums = hn::Zero(kInts);
    for (int64_t at = 0; at < depth; at += kVectorBytes, to += kLanes) {
      IntVector quads = hn::Xor(load_quads(from + at, readable - at), flip);
      if (depth - at < kVectorBytes)
        quads =
            hn::And(quads, load_quads(&kLeadingOnes[kVectorBytes - (depth - at)], kVectorBytes));
      sums = hn::Add(sums, multiply_quads(quads, hn::Set(kInts, 0x01010101)));
      if (odd_pairs != 0) hn::Store(unsigned_pairs(quads, 1), kInts, to + odd_pairs);
      hn::Store(odd_pairs != 0 ? unsigned_pairs(quads, 0) : quads, kInts, to);
    }
    return hn::GetLane(hn::SumOfLanes(kInts, sums));
  }

  void sum_panel(const int32_t* panel, int32_t* sums) const {
    if (method_ == Method::kUnpacked) {
      int32_t* pairs = pairs_.data();
      for (int64_t at = 0, end = quads_ * kPanelWidth; at < end; at += kPanelWidth) {
        SARD_UNROLL
        for (int64_t column = 0; column < kPanelWidth; column += kLanes) {
          const IntVector quads = hn::Load(kInts, panel + at + column);
          hn::Store(signed_pairs(quads, 0), kInts, pairs + 2 * at + column);
          hn::Store(signed_pairs(quads, 1), kInts, pairs + 2 * at + kPanelWidth + column);
        }
      }
      panel = pairs;
    }
    for (int64_t row = 0; row < rows_; row += kIntegerTileRows) {
      kIntegerTiles[static_cast<int>(method_)][std::min<int64_t>(kIntegerTileRows, rows_ - row) -
                                               1](
          {a_.data() + row * stride_, stride_, panel, quads_, sums + row * kPanelWidth});
    }
  }

  void add_excesses(int64_t panel, int32_t* sums) const {
    for (int64_t index = b_.excess_starts[panel]; index < b_.excess_starts[panel + 1]; ++index) {
      const PackedBytes::Excess excess = b_.excesses[index];
      const uint8_t* factors = reinterpret_cast<const uint8_t*>(a_.data()) + excess.row;
      auto* column = reinterpret_cast<uint32_t*>(sums) + excess.column;
      for (int64_t row = 0; row < rows_; ++row)
        column[row * kPanelWidth] += factors[row * stride_ * 4] * excess.value;
    }
  }

  void subtract_products(int32_t* strip, const int32_t* by_row, IntVector by_column) const {
    for (int64_t row = 0, rows = rows_; row < rows; ++row, strip += kPanelWidth) {
      hn::Store(hn::Sub(hn::Load(kInts, strip), hn::Mul(by_column, hn::Set(kInts, by_row[row]))),
                kInts, strip);
    }
  }

  const PackedBytes& b_;
  const ZeroPoints& zero_points_;
  Method method_;
  int64_t first_;
  int64_t rows_;
  int64_t quads_;
  int64_t stride_;
  Array<int32_t> a_;
  Array<int32_t> pairs_;
  std::array<int32_t, kMaxBlockRows> row_zeros_;
  std::array<int32_t, kMaxBlockRows> row_sums_;  // with the zero points taken off
};

}  // namespace

void integer_gemm(const ByteMatrix& a, const PackedBytes& b, const ZeroPoints& zero_points,
                  const IntegerOutput& output, Threads threads) {
  const int64_t cached_rows =
      cache_sizes().level2 / (b.is_tame ? 2 : 4) / std::max<int64_t>(b.depth, 1);
  const int64_t most_rows = std::clamp<int64_t>(cached_rows, kMaxBlockRows / 4, kMaxBlockRows);
  const int64_t height = round_up(ceil_div(a.rows, ceil_div(a.rows, most_rows)), kIntegerTileRows);
  const int64_t row_blocks = ceil_div(a.rows, height);
  const int64_t panels = ceil_div(b.columns, kPanelWidth);
  const double work = static_cast<double>(std::max<int64_t>(a.rows, kIntegerTileRows)) *
                      static_cast<double>(b.depth * b.columns);
  if (work < 2 * kMinTaskWork) threads = Threads();
  const int64_t parts =
      row_blocks >= 4 * threads.count() ? 1 : std::min<int64_t>(panels, threads.count());
  threads.for_each(row_blocks * parts, [&](int64_t task, int) HWY_ATTR {
    const int64_t first = task % row_blocks * height;
    const int64_t part = task / row_blocks;
    const RowBlock block(a, b, zero_points, first, std::min(height, a.rows - first));
    for (int64_t panel = panels * part / parts; panel < panels * (part + 1) / parts; ++panel)
      block.multiply(panel, output);
  });
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void integer_gemm(const ByteMatrix& a, const PackedBytes& b, const ZeroPoints& zero_points,
                  const IntegerOutput& output, Threads threads) {
  if (a.rows > 0 && b.columns > 0) SARD_DISPATCH(integer_gemm)(a, b, zero_points, output, threads);
}

}  // namespace sard::kernels
#endif

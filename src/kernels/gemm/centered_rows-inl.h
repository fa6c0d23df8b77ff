// Exact products of bytes on x86 without VNNI, for any weights. The fast way adds four products in
// 16 bits. Activations mostly lie near their zero point, so here they are the signed operand, taken
// from a center, and the weights are the unsigned one. An octet of a row that could still overflow
// keeps its low three bits, and the rest of it is listed and multiplied apart.
#if defined(SARD_KERNELS_GEMM_CENTERED_ROWS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_GEMM_CENTERED_ROWS_INL_H
#undef SARD_KERNELS_GEMM_CENTERED_ROWS_INL_H
#else
#define SARD_KERNELS_GEMM_CENTERED_ROWS_INL_H
#endif

#include <bit>

#include "kernels/gemm/integer_tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE::centered {

// As an unsigned code. It is a multiple of 8, and far enough from the ends that four zeros, and the
// eighths of any four bytes, keep to the limit.
inline int32_t center_of(const IntegerOperands& operands) {
  const int32_t zero = *operands.zero_points.rows + (operands.a.is_signed ? kSignOffset : 0);
  return std::clamp((zero + 4) & ~7, 32, 224);
}

#if SARD_X86_VECTORS

inline constexpr int kRows = tile_rows(TileMethod::kCentered);
inline constexpr hn::Repartition<uint8_t, IntTag> kCodes;
inline constexpr hn::Repartition<uint16_t, IntTag> kShorts;
inline constexpr hn::Repartition<uint64_t, IntTag> kOctets;
inline constexpr int64_t kStep = 4 * kLanes;

using Codes = hn::Vec<decltype(kCodes)>;

struct Eighths {
  uint8_t bytes[8];
  uint32_t octet;
  uint32_t row;
};

// A strip is this header, its rows, and then the list.
struct alignas(kBufferAlignment) Header {
  int32_t starts[kRows];  // undo the 128 that was added to each weight
  int64_t listed;
};

inline int64_t row_stride(int64_t depth) { return (depth + kStep - 1) & -kStep; }

inline int64_t row_bytes(const PackedMatrix& b) {
  return sizeof(Header) + round_up(b.depth, kBufferAlignment) / 8 * (8 + sizeof(Eighths));
}

class RowReader {
 public:
  HWY_INLINE explicit RowReader(const IntegerOperands& operands)
      : center(hn::Set(kCodes, center_of(operands))),
        flip_(hn::Set(kCodes, operands.a.is_signed ? kSignOffset : 0)),
        a_(operands.a),
        end_(a_.data + (a_.rows - 1) * a_.row_stride + a_.columns) {}

  // Calls body(offset, codes) along a part of a row, with the center past the row's end. Returns a
  // bit for each of those octets that is beyond the limit.
  template <class Body>
  HWY_INLINE uint64_t read(int64_t row, int64_t first, int64_t most, const Body& body) const {
    const uint8_t* from = a_.data + row * a_.row_stride + first;
    const int64_t count = std::min(most, a_.columns - first);
    uint64_t bits = 0;
    const auto take = [&](int64_t at, Codes codes) HWY_ATTR {
      body(at, codes);
      bits |= exceeding(codes) << (at >> 3);
    };
    int64_t at = 0;
    for (; at + kStep <= count; at += kStep) take(at, hn::Xor(hn::LoadU(kCodes, from + at), flip_));
    if (at == count) return bits;
    const Codes last = load_available(kCodes, from + at, end_ - (from + at));
    take(at, hn::IfThenElse(hn::FirstN(kCodes, count - at), hn::Xor(last, flip_), center));
    return bits;
  }

  const Codes center;

 private:
  // Products share a sum if they are the same pair of an octet's two quads. Weights reach 255, so
  // the distances above the center may come to 127, and those below it to 128.
  HWY_INLINE uint64_t exceeding(Codes codes) const {
    const auto pairs = [](Codes distances) HWY_ATTR {
      return multiply_bytes(hn::BitCast(kInts, distances), hn::Set(kInts, 0x01010101));
    };
    const IntVector above = pairs(hn::SaturatedSub(codes, center));
    const IntVector below = pairs(hn::SaturatedSub(center, codes));
    const IntVector fours = hn::OddEven(above, below) + hn::Shuffle2301(hn::OddEven(below, above));
    const auto over = hn::SaturatedSub(hn::BitCast(kShorts, fours),
                                       hn::BitCast(kShorts, hn::Set(kOctets, 0x007F007F00800080)));
    uint8_t within[8] = {};
    hn::StoreMaskBits(kOctets, hn::Eq(hn::BitCast(kOctets, over), hn::Zero(kOctets)), within);
    return within[0] ^ ((1U << kStep / 8) - 1);
  }

  Codes flip_;
  ByteMatrix a_;
  const uint8_t* end_;
};

// Whether this is faster than widening the weights, to judge by a sample.
HWY_FLATTEN inline bool suits(const GemmCall& call) {
  if (call.rows < kRows) return true;
  const RowReader reader(*call.integer);
  const int64_t samples = std::min<int64_t>(call.rows / kRows, 8);
  const int64_t count = std::min<int64_t>(call.b.depth, 512);
  int64_t listed = 0;
  for (int64_t sample = 0; sample < samples; ++sample) {
    const int64_t row = call.rows * (2 * sample + 1) / (2 * samples);
    listed += std::popcount(reader.read(row, 0, count, [](int64_t, Codes) HWY_ATTR {}));
  }
  // In tenths of a cycle, for packing and for each panel.
  const int64_t panels = ceil_div(call.b.columns, kPanelWidth);
  return listed * (60 + 45 * panels) <= samples * ceil_div(count, 8) * (16 * panels - 7);
}

HWY_INLINE void split_octet(uint8_t* octet, uint8_t center, Eighths& entry) {
  const hn::Full64<uint8_t> tag;
  const auto codes = hn::LoadU(tag, octet) + hn::Set(tag, center);
  hn::StoreU(hn::And(codes, hn::Set(tag, 7)), tag, octet);
  hn::StoreU(hn::ShiftRight<3>(codes) - hn::Set(tag, center / 8), tag, entry.bytes);
}

// The rows take turns, so that one entry of the list seldom waits for the sums of the last.
HWY_FLATTEN inline void pack_strip(const GemmCall& call, int64_t first_row, int64_t rows,
                                   std::byte* strip) {
  constexpr int64_t kTurn = 64 / kRows;  // in octets
  const RowReader reader(*call.integer);
  const int64_t depth = call.b.depth;
  const int64_t stride = row_stride(depth);
  const auto center = static_cast<uint8_t>(center_of(*call.integer));
  auto* header = reinterpret_cast<Header*>(strip);
  auto* const bytes = reinterpret_cast<uint8_t*>(header + 1);
  auto* const list = reinterpret_cast<Eighths*>(bytes + rows * stride);
  Eighths* next = list;
  hn::Vec<decltype(kOctets)> totals[kRows];  // of the codes
  for (auto& total : totals) total = hn::Zero(kOctets);
  for (int64_t first = 0; first < depth; first += 8 * kTurn) {
    uint64_t bits = 0;
    for (int64_t row = 0; row < rows; ++row) {
      auto total = totals[row];
      uint8_t* to = bytes + row * stride + first;
      bits |= reader.read(first_row + row, first, 8 * kTurn, [&](int64_t at, Codes codes) HWY_ATTR {
        total += hn::SumsOf8(codes);
        hn::Store(codes - reader.center, kCodes, to + at);
      }) << (row * kTurn);
      totals[row] = total;
    }
    for (; bits != 0; bits &= bits - 1, ++next) {
      const auto bit = static_cast<uint32_t>(std::countr_zero(bits));
      const int64_t octet = first / 8 + bit % kTurn;
      split_octet(bytes + bit / kTurn * stride + 8 * octet, center, *next);
      next->octet = static_cast<uint32_t>(octet);
      next->row = bit / kTurn;
    }
  }
  header->listed = next - list;
  for (int64_t row = 0; row < rows; ++row) {
    const uint64_t sum = hn::GetLane(hn::SumOfLanes(kOctets, totals[row]));
    header->starts[row] = static_cast<int32_t>((stride * center - sum) * kSignOffset);
  }
}

// sum += factor * (the products of an octet with two rows of weights). No register is left for the
// factor.
HWY_INLINE void add_octet(IntVector& sum, IntVector first, IntVector second, IntVector weights,
                          IntVector next_weights, const IntVector& factor) {
  auto words = hn::BitCast(kShorts, multiply_bytes(weights, first)) +
               hn::BitCast(kShorts, multiply_bytes(next_weights, second));
#if HWY_TARGET == HWY_SSE4
  asm("pmaddwd %1, %0" : "+x"(words.raw) : "m"(factor.raw));
#else
  asm("vpmaddwd %1, %0, %0" : "+v"(words.raw) : "m"(factor.raw));
#endif
  add_into(sum, hn::BitCast(kInts, words));
}

template <int kHeight, int kVectors>
HWY_FLATTEN void multiply_strip(const IntegerTile& tile) {
  const auto& header = *reinterpret_cast<const Header*>(tile.a);
  const int64_t stride = row_stride(4 * tile.quads);
  const uint8_t* const first = tile.a + sizeof(Header);
  IntVector sums[kHeight][kVectors];
  SARD_UNROLL
  for (int at = 0; at < kHeight * kVectors; ++at) {
    sums[at / kVectors][at % kVectors] = hn::Load(kInts, tile.starts + at % kVectors * kLanes) +
                                         hn::Set(kInts, header.starts[at / kVectors]);
  }
  const IntVector ones = hn::Set(kInts, kPairOfOnes);
  const char* prefetch = tile.prefetch;
  const int64_t prefetch_step = 2 * kPrefetchesPerQuad * tile.prefetch_step;
  const int32_t* b = tile.b;
  for (const uint8_t *a = first, *end = a + 4 * tile.quads; a < end; a += 8, b += 2 * kPanelWidth) {
    SARD_UNROLL
    for (int line = 0; line < 2 * kPrefetchesPerQuad; ++line)
      __builtin_prefetch(prefetch + line * kBufferAlignment, 0, 2);
    prefetch += prefetch_step;
    IntVector weights[2][kVectors];
    SARD_UNROLL
    for (int at = 0; at < 2 * kVectors; ++at)
      weights[at % 2][at / 2] = hn::Load(kInts, b + at % 2 * kPanelWidth + at / 2 * kLanes);
    SARD_UNROLL
    for (int row = 0; row < kHeight; ++row) {
      const IntVector left = repeated_quad(a + row * stride);
      const IntVector right = repeated_quad(a + row * stride + 4);
      SARD_UNROLL
      for (int vector = 0; vector < kVectors; ++vector)
        add_octet(sums[row][vector], left, right, weights[0][vector], weights[1][vector], ones);
    }
  }
  store_tile(sums, tile.sums);

  const IntVector eights = hn::Set(kInts, 8 * kPairOfOnes);
  const auto* list = reinterpret_cast<const Eighths*>(first + kHeight * stride);
  const int32_t* const panel = tile.b;
  int32_t* const results = tile.sums;
  for (const Eighths& entry : std::span(list, header.listed)) {
    const int32_t* weights = panel + int64_t{entry.octet} * 2 * kPanelWidth;
    int32_t* row = results + entry.row * kPanelWidth;
    const IntVector left = repeated_quad(entry.bytes);
    const IntVector right = repeated_quad(entry.bytes + 4);
    SARD_UNROLL
    for (int64_t lane = 0; lane < kVectors * kLanes; lane += kLanes) {
      IntVector sum = hn::Load(kInts, row + lane);
      add_octet(sum, left, right, hn::Load(kInts, weights + lane),
                hn::Load(kInts, weights + kPanelWidth + lane), eights);
      hn::Store(sum, kInts, row + lane);
    }
  }
}

inline constexpr auto kTiles = []<int... kIndex>(std::integer_sequence<int, kIndex...>) {
  return std::array<IntegerTileFunction, sizeof...(kIndex)>{
      multiply_strip<kIndex / kIntegerWidths + 1, (kTileVectors >> kIndex % kIntegerWidths)>...};
}
(std::make_integer_sequence<int, kIntegerWidths * kRows>());

#endif

}  // namespace sard::kernels::HWY_NAMESPACE::centered
HWY_AFTER_NAMESPACE();

#endif

// Rearranges the right side of an integer product.
#include <algorithm>

#include "kernels/integer_gemm.h"
#include "kernels/transpose.h"

#define SARD_KERNEL_FILE "kernels/integer_gemm_pack.cc"
#include "kernels/simd.h"

#include "kernels/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

// Four rows of a vector of columns, as signed bytes. What lies outside the matrix is zero.
HWY_INLINE IntVector read_quads(const ByteMatrix& matrix, int64_t first_row, int64_t column) {
  const int64_t count = std::clamp<int64_t>(matrix.columns - column, 0, kLanes);
  const IntVector flip = hn::IfThenElseZero(hn::FirstN(kInts, count),
                                            hn::Set(kInts, matrix.is_signed ? 0 : kSignOffset));
  const auto read = [&](int64_t row) HWY_ATTR {
    if (row >= matrix.rows || count == 0) return hn::Zero(kInts);
    const uint8_t* source = matrix.data + row * matrix.row_stride + column * matrix.column_stride;
    uint8_t lanes[kLanes] = {};
    if (matrix.column_stride != 1 || count < kLanes) {
      for (int64_t lane = 0; lane < count; ++lane)
        lanes[lane] = source[lane * matrix.column_stride];
      source = lanes;
    }
    return hn::Xor(hn::PromoteTo(kInts, hn::LoadU(kBytes, source)), flip);
  };
  return hn::Or(
      hn::Or(read(first_row), hn::ShiftLeft<8>(read(first_row + 1))),
      hn::Or(hn::ShiftLeft<16>(read(first_row + 2)), hn::ShiftLeft<24>(read(first_row + 3))));
}

// The weights whose products share a 16-bit sum are a pair of a quad, and for octets also the same
// pair of the next quad. 255 times this still fits, so it limits their sum of either sign.
constexpr int kMaxShareSum = 128;

// Calls found(weight, excess) for each weight of a panel that is beyond the limit.
template <int kQuads, class Found>
HWY_INLINE void find_excesses(int8_t* panel, int64_t quads, const Found& found) {
  constexpr int64_t kQuadBytes = 4 * kPanelWidth;
  for (int64_t quad = 0; quad < quads; quad += kQuads, panel += kQuads * kQuadBytes) {
    const int64_t next = kQuads == 2 && quad + 1 < quads ? kQuadBytes : 0;
    // Most rows have none, and this loop is vectorized.
    int16_t largest = 0;
    for (int64_t at = 0; at < kQuadBytes; at += 2) {
      int16_t sum = 0;
      int16_t magnitude = 0;
      SARD_UNROLL
      for (int index = 0; index < 2 * kQuads; ++index) {
        const int16_t weight = panel[at + index / 2 * next + index % 2];
        sum = static_cast<int16_t>(sum + weight);
        magnitude = static_cast<int16_t>(magnitude + std::abs(weight));
      }
      largest = std::max(largest, static_cast<int16_t>(magnitude + std::abs(sum)));
    }
    for (int64_t at = 0; largest > 2 * kMaxShareSum && at < kQuadBytes; at += 2) {
      int high = kMaxShareSum;
      int low = -kMaxShareSum;
      for (int index = 0; index < (next > 0 ? 4 : 2); ++index) {
        int8_t& weight = panel[at + index / 2 * next + index % 2];
        const int allowed = std::clamp<int>(weight, low, high);
        (allowed > 0 ? high : low) -= allowed;
        if (allowed != weight) found(weight, weight - allowed);
      }
    }
  }
}

// With more than one excess in `weights_per_excess`, multiplying them would cost what the faster
// method saves.
template <int kQuads>
bool try_taming(PackedBytes& packed, int64_t weights_per_excess) {
  auto* bytes = reinterpret_cast<int8_t*>(packed.quads.data());
  const int64_t quads = ceil_div(packed.depth, 4);
  const int64_t panels = ceil_div(packed.columns, kPanelWidth);
  const int64_t panel_size = 4 * quads * kPanelWidth;
  int64_t count = 0;
  for (int64_t panel = 0; panel < panels; ++panel) {
    find_excesses<kQuads>(bytes + panel * panel_size, quads, [&](int8_t&, int) { ++count; });
    if (count > panels * panel_size / weights_per_excess) return false;
  }
  packed.method = kQuads == 1 ? PackedBytes::Method::kQuads : PackedBytes::Method::kOctets;
  packed.excesses = Array<PackedBytes::Excess>(count);
  packed.excess_starts = Array<int64_t>(panels + 1, 0);
  int64_t listed = 0;
  for (int64_t panel = 0; panel < panels && count > 0; ++panel, bytes += panel_size) {
    find_excesses<kQuads>(bytes, quads, [&](int8_t& weight, int excess) {
      const int64_t at = &weight - bytes;
      weight = static_cast<int8_t>(weight - excess);
      packed.excesses[listed++] = {static_cast<int32_t>(at / 4 / kPanelWidth * 4 + at % 4),
                                   static_cast<int16_t>(at / 4 % kPanelWidth),
                                   static_cast<int16_t>(excess)};
    });
    packed.excess_starts[panel + 1] = listed;
  }
  return true;
}

}  // namespace

HWY_FLATTEN PackedBytes pack_bytes(const ByteMatrix& matrix) {
  const int64_t quads = ceil_div(matrix.rows, 4);
  const int64_t width = round_up(matrix.columns, kPanelWidth);
  PackedBytes packed = {matrix.rows, matrix.columns, matrix.is_signed ? 0 : kSignOffset,
                        Array<int32_t>(checked_mul(quads, width)), Array<int32_t>(width)};
  if (HWY_TARGET == HWY_AVX3 && has_byte_dot()) packed.method = PackedBytes::Method::kDot;
  for (int64_t column = 0; column < width; column += kLanes) {
    int32_t* destination =
        packed.quads.data() + column / kPanelWidth * kPanelWidth * quads + column % kPanelWidth;
    IntVector sums = hn::Zero(kInts);
    for (int64_t index = 0; index < quads; ++index) {
      const IntVector vector = read_quads(matrix, 4 * index, column);
      hn::Store(vector, kInts, destination + index * kPanelWidth);
      sums = hn::Add(sums, multiply_quads(hn::Set(kInts, 0x01010101), vector));
    }
    hn::Store(sums, kInts, &packed.column_sums[column]);
  }
  return packed;
}

void tame_weights(PackedBytes& packed) {
  if (packed.method != PackedBytes::Method::kPairs || packed.depth > INT32_MAX) return;
  // Elsewhere, four products are never added in 16 bits.
  if (!SARD_X86_VECTORS || !try_taming<2>(packed, 400)) try_taming<1>(packed, 200);
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

PackedBytes pack_bytes(const ByteMatrix& matrix) { return SARD_DISPATCH(pack_bytes)(matrix); }

PackedBytes pack_transposed_bytes(const uint8_t* data, bool is_signed, int64_t depth,
                                  int64_t columns) {
  const Array<uint8_t> rows(depth * columns);
  transpose_2d(data, depth, rows.data(), columns, columns, depth, 1);
  return pack_bytes({rows.data(), is_signed, depth, columns, columns});
}

void tame_weights(PackedBytes& packed) { SARD_DISPATCH(tame_weights)(packed); }

}  // namespace sard::kernels
#endif

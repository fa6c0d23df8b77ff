// Rearranges the right side of an integer product.
#include <algorithm>

#include "kernels/gemm/arithmetics.h"
#include "kernels/gemm/integer_microkernel.h"
#include "kernels/movement/transpose.h"

#define SARD_KERNEL_FILE "kernels/gemm/integer_prepack.cc"
#include "kernels/simd/simd.h"

#include "kernels/simd/integers-inl.h"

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

// Without VNNI, the fastest ways to multiply bytes add two or four products in 16 bits, so the few
// weights that could overflow there are cut down, and their excess is listed. With more than one
// in `weights_per_excess`, multiplying those would cost what the faster method saves.
template <int kQuads>
bool try_limiting(PackedMatrix& packed, int64_t weights_per_excess) {
  auto* bytes = reinterpret_cast<int8_t*>(packed.storage.data());
  const int64_t quads = ceil_div(packed.depth, 4);
  const int64_t panels = ceil_div(packed.columns, kPanelWidth);
  int64_t count = 0;
  for (int64_t panel = 0; panel < panels; ++panel) {
    find_excesses<kQuads>(bytes + panel * packed.panel_bytes, quads,
                          [&](int8_t&, int) { ++count; });
    if (count > packed.storage.size() / weights_per_excess) return false;
  }
  packed.kernel = &integer_microkernel(kQuads == 1 ? TileMethod::kQuads : TileMethod::kOctets);
  if (count == 0) return true;
  const Array<std::byte> longer(IntegerParameters::size(panels, kPanelWidth, count));
  std::ranges::copy(packed.parameters, longer.begin());
  packed.parameters = longer;
  const IntegerParameters parameters(longer.data(), panels, kPanelWidth);
  int64_t listed = 0;
  for (int64_t panel = 0; panel < panels; ++panel, bytes += packed.panel_bytes) {
    find_excesses<kQuads>(bytes, quads, [&](int8_t& weight, int excess) {
      const int64_t at = &weight - bytes;
      weight = static_cast<int8_t>(weight - excess);
      parameters.excesses[listed++] = {static_cast<int32_t>(at / 4 / kPanelWidth * 4 + at % 4),
                                       static_cast<int16_t>(at / 4 % kPanelWidth),
                                       static_cast<int16_t>(excess)};
    });
    parameters.excess_starts[panel + 1] = listed;
  }
  return true;
}

void make_unsigned(PackedMatrix& packed) {
  auto* quads = reinterpret_cast<int32_t*>(packed.storage.data());
  for (int64_t at = 0, end = packed.storage.size() / 4; at < end; at += kLanes)
    hn::Store(hn::Xor(hn::Load(kInts, quads + at), hn::Set(kInts, kTopBits)), kInts, quads + at);
  packed.kernel = &integer_microkernel(TileMethod::kCentered);
}

}  // namespace

HWY_FLATTEN PackedMatrix pack_quads(const ByteMatrix& matrix, TileMethod method) {
  const int64_t quads = 2 * ceil_div(matrix.rows, 8);
  const int64_t panels = ceil_div(matrix.columns, kPanelWidth);
  PackedMatrix packed = allocate_panels(integer_microkernel(method), matrix.rows, matrix.columns,
                                        checked_mul(quads, 4 * kPanelWidth));
  packed.parameters =
      Array<std::byte>(IntegerParameters::size(panels, kPanelWidth, 0), std::byte());
  const IntegerParameters parameters(packed.parameters.data(), panels, kPanelWidth);
  *parameters.offset = matrix.is_signed ? 0 : kSignOffset;
  for (int64_t column = 0; column < panels * kPanelWidth; column += kLanes) {
    int32_t* destination = reinterpret_cast<int32_t*>(packed.storage.data()) +
                           column / kPanelWidth * kPanelWidth * quads + column % kPanelWidth;
    IntVector sums = hn::Zero(kInts);
    for (int64_t index = 0; index < quads; ++index) {
      const IntVector vector = read_quads(matrix, 4 * index, column);
      hn::Store(vector, kInts, destination + index * kPanelWidth);
      sums = hn::Add(sums, multiply_quads(hn::Set(kInts, 0x01010101), vector));
    }
    hn::Store(sums, kInts, &parameters.column_sums[column]);
  }
  if (SARD_X86_VECTORS && packed.kernel == &integer_microkernel(TileMethod::kCentered))
    make_unsigned(packed);
  for (int64_t panel = 0; method == TileMethod::kMatrix && panel < panels; ++panel) {
    auto* rows = reinterpret_cast<int32_t*>(packed.storage.data() + panel * packed.panel_bytes);
    for (int64_t pair = 0; pair < ceil_div(matrix.rows, 4) / 2; ++pair, rows += 2 * kPanelWidth) {
      int32_t apart[2 * kPanelWidth];
      std::copy_n(rows, 2 * kPanelWidth, apart);
      for (int64_t at = 0; at < 2 * kPanelWidth; ++at)
        rows[at] = apart[at % 2 * kPanelWidth + at / 2];
    }
  }
  return packed;
}

// Only on x86 are four products added in 16 bits.
void limit_weights(PackedMatrix& packed) {
  const bool may_list = packed.depth <= INT32_MAX;
  if (SARD_X86_VECTORS) {
    if (!may_list || !(try_limiting<2>(packed, 400) || try_limiting<1>(packed, 800)))
      make_unsigned(packed);
  } else if (may_list && has_cpu_features(kByteMultiplyAdd)) {
    try_limiting<1>(packed, 200);
  }
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

PackedMatrix prepack_quads(const ByteMatrix& matrix, TileMethod method) {
  if (matrix.column_stride == 1 || matrix.row_stride != 1)
    return SARD_DISPATCH(pack_quads)(matrix, method);
  const Array<uint8_t> rows(matrix.rows * matrix.columns);
  transpose_2d(matrix.data, matrix.column_stride, rows.data(), matrix.columns, matrix.columns,
               matrix.rows, 1);
  return SARD_DISPATCH(pack_quads)(
      {rows.data(), matrix.is_signed, matrix.rows, matrix.columns, matrix.columns}, method);
}

PackedMatrix prepack_limited_bytes(const ByteMatrix& matrix) {
  PackedMatrix packed = prepack_quads(matrix, TileMethod::kOctets);
  SARD_DISPATCH(limit_weights)(packed);
  return packed;
}

}  // namespace sard::kernels
#endif

// Vectors of 32-bit lanes that hold 8- and 16-bit integers, and the way out of integer products.
#if defined(SARD_KERNELS_INTEGERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_INTEGERS_INL_H
#undef SARD_KERNELS_INTEGERS_INL_H
#else
#define SARD_KERNELS_INTEGERS_INL_H
#endif

#include "kernels/gemm_shape-inl.h"
#include "kernels/integer_gemm.h"

#undef SARD_X86_VECTORS
#define SARD_X86_VECTORS \
  (HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_SSE4)

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

using IntTag = hn::ScalableTag<int32_t>;
using IntVector = hn::Vec<IntTag>;

inline constexpr IntTag kInts;
inline constexpr hn::Rebind<uint8_t, IntTag> kBytes;
inline constexpr int32_t kPairOfOnes = 0x00010001;
inline constexpr auto kTopBits = static_cast<int32_t>(0x80808080U);

// Flipping the top bit turns a signed byte into an unsigned one that is this much larger.
inline constexpr int32_t kSignOffset = 128;

// Each lane holds two 16-bit integers; gives low * low + high * high.
HWY_INLINE IntVector multiply_pairs(IntVector a, IntVector b) {
#if HWY_TARGET == HWY_AVX3
  return IntVector{_mm512_madd_epi16(a.raw, b.raw)};
#elif HWY_TARGET == HWY_AVX2
  return IntVector{_mm256_madd_epi16(a.raw, b.raw)};
#elif HWY_TARGET == HWY_SSE4
  return IntVector{_mm_madd_epi16(a.raw, b.raw)};
#else
  const auto low = [](IntVector x) HWY_ATTR { return hn::ShiftRight<16>(hn::ShiftLeft<16>(x)); };
  return hn::Add(hn::Mul(low(a), low(b)), hn::Mul(hn::ShiftRight<16>(a), hn::ShiftRight<16>(b)));
#endif
}

// Bytes 0 and 2 of each lane, or bytes 1 and 3, as a pair.
HWY_INLINE IntVector unsigned_pairs(IntVector quads, int half) {
  return hn::And(half == 1 ? hn::ShiftRight<8>(quads) : quads, hn::Set(kInts, 0x00FF00FF));
}

HWY_INLINE IntVector signed_pairs(IntVector quads, int half) {
#if SARD_X86_VECTORS
  const auto shorts = hn::BitCast(hn::Repartition<int16_t, IntTag>(), quads);
  return hn::BitCast(kInts, hn::ShiftRight<8>(half == 1 ? shorts : hn::ShiftLeft<8>(shorts)));
#else
  const IntVector signs = hn::And(unsigned_pairs(quads, half), hn::Set(kInts, 0x00800080));
  return hn::Or(unsigned_pairs(quads, half), hn::Mul(signs, hn::Set(kInts, 0xFF00 / 0x80)));
#endif
}

// The sum of each lane's four products of an unsigned and a signed byte. On x86, the sum of the
// first two and that of the last two must each fit 16 bits.
HWY_INLINE IntVector multiply_quads(IntVector a, IntVector b) {
#if HWY_TARGET == HWY_AVX3
  return multiply_pairs(IntVector{_mm512_maddubs_epi16(a.raw, b.raw)}, hn::Set(kInts, kPairOfOnes));
#elif HWY_TARGET == HWY_AVX2
  return multiply_pairs(IntVector{_mm256_maddubs_epi16(a.raw, b.raw)}, hn::Set(kInts, kPairOfOnes));
#elif HWY_TARGET == HWY_SSE4
  return multiply_pairs(IntVector{_mm_maddubs_epi16(a.raw, b.raw)}, hn::Set(kInts, kPairOfOnes));
#else
  return hn::Add(multiply_pairs(unsigned_pairs(a, 0), signed_pairs(b, 0)),
                 multiply_pairs(unsigned_pairs(a, 1), signed_pairs(b, 1)));
#endif
}

// The first `count` elements, or a whole vector of them, and zeros after.
template <class Tag, class T>
HWY_INLINE auto load_available(Tag tag, const T* source, int64_t count) {
  constexpr int64_t kCount = hn::MaxLanes(Tag());
  if (count >= kCount) return hn::LoadU(tag, source);
  T lanes[kCount] = {};
  for (int64_t lane = 0; lane < count; ++lane) lanes[lane] = source[lane];
  return hn::LoadU(tag, lanes);
}

template <class Tag, class T, class Row>
HWY_INLINE void store_rows(Tag tag, T* destination, int64_t stride, int64_t rows, int64_t columns,
                           const Row& row_at) {
  if (columns >= kLanes) {
    for (int64_t row = 0; row < rows; ++row)
      hn::StoreU(row_at(row), tag, destination + row * stride);
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    T lanes[kLanes];
    hn::StoreU(row_at(row), tag, lanes);
    for (int64_t lane = 0; lane < columns; ++lane) destination[row * stride + lane] = lanes[lane];
  }
}

// One vector of columns in some rows of the output. `columns` may be more than a vector holds.
struct OutputStrip {
  int64_t first_row;
  int64_t rows;
  int64_t first_column;
  int64_t columns;
};

// Finishes the vectors sums_at(0), sums_at(1), ..., each plus `shift`.
template <class Sums>
HWY_INLINE void write_strip(const IntegerOutput& output, OutputStrip strip, IntVector shift,
                            const Sums& sums_at) {
  if (output.bias != nullptr)
    shift = hn::Add(shift, load_available(kInts, output.bias + strip.first_column, strip.columns));
  const int64_t offset = strip.first_row * output.row_stride + strip.first_column;
  if (output.scales == nullptr) {
    store_rows(kInts, static_cast<int32_t*>(output.data) + offset, output.row_stride, strip.rows,
               strip.columns, [=](int64_t row) HWY_ATTR { return hn::Add(sums_at(row), shift); });
    return;
  }
  const FloatVector scales =
      load_available(kFloats, output.scales + strip.first_column, strip.columns);
  const float* row_scales =
      output.row_scales != nullptr ? output.row_scales + strip.first_row : nullptr;
  const auto least = static_cast<float>((output.is_signed ? -kSignOffset : 0) - output.zero_point);
  const FloatVector low = hn::Set(kFloats, least);
  const FloatVector high = hn::Set(kFloats, least + 255);
  // Adding this rounds to an integer, and leaves it in the low bits.
  const FloatVector rounder = hn::Set(kFloats, 0x1.8p23F);
  const IntVector zero = hn::Set(kInts, output.zero_point);
  store_rows(kBytes, static_cast<uint8_t*>(output.data) + offset, output.row_stride, strip.rows,
             strip.columns, [=](int64_t row) HWY_ATTR {
               FloatVector scaled =
                   hn::Mul(hn::ConvertTo(kFloats, hn::Add(sums_at(row), shift)), scales);
               if (row_scales != nullptr)
                 scaled = hn::Mul(scaled, hn::Set(kFloats, row_scales[row]));
               const IntVector level =
                   hn::Add(hn::BitCast(kInts, hn::Add(clamp(scaled, low, high), rounder)), zero);
               return hn::TruncateTo(kBytes, hn::BitCast(hn::RebindToUnsigned<IntTag>(), level));
             });
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

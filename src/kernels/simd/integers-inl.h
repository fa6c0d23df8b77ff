// Vectors of 32-bit lanes that hold 8- and 16-bit integers.
#if defined(SARD_KERNELS_SIMD_INTEGERS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_SIMD_INTEGERS_INL_H
#undef SARD_KERNELS_SIMD_INTEGERS_INL_H
#else
#define SARD_KERNELS_SIMD_INTEGERS_INL_H
#endif

#include <algorithm>
#include <cstring>

#include "kernels/gemm/tile_shape-inl.h"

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
#elif HWY_TARGET == HWY_WASM
  return IntVector{wasm_i32x4_dot_i16x8(a.raw, b.raw)};
#elif HWY_TARGET == HWY_NEON
  const int16x8_t left = vreinterpretq_s16_s32(a.raw);
  const int16x8_t right = vreinterpretq_s16_s32(b.raw);
  return IntVector(
      vpaddq_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right)), vmull_high_s16(left, right)));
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
#if HWY_TARGET != HWY_SCALAR
  const auto shorts = hn::BitCast(hn::Repartition<int16_t, IntTag>(), quads);
  return hn::BitCast(kInts, hn::ShiftRight<8>(half == 1 ? shorts : hn::ShiftLeft<8>(shorts)));
#else
  const IntVector signs = hn::And(unsigned_pairs(quads, half), hn::Set(kInts, 0x00800080));
  return hn::Or(unsigned_pairs(quads, half), hn::Mul(signs, hn::Set(kInts, 0xFF00 / 0x80)));
#endif
}

#if SARD_X86_VECTORS
// Each lane's four products of an unsigned and a signed byte, as a pair of sums that saturate.
HWY_INLINE IntVector multiply_bytes(IntVector a, IntVector b) {
#if HWY_TARGET == HWY_AVX3
  return IntVector{_mm512_maddubs_epi16(a.raw, b.raw)};
#elif HWY_TARGET == HWY_AVX2
  return IntVector{_mm256_maddubs_epi16(a.raw, b.raw)};
#else
  return IntVector{_mm_maddubs_epi16(a.raw, b.raw)};
#endif
}
#endif

// The sum of each lane's four products of an unsigned and a signed byte. On x86, the sum of the
// first two and that of the last two must each fit 16 bits.
HWY_INLINE IntVector multiply_quads(IntVector a, IntVector b) {
#if SARD_X86_VECTORS
  return multiply_pairs(multiply_bytes(a, b), hn::Set(kInts, kPairOfOnes));
#else
  return hn::Add(multiply_pairs(unsigned_pairs(a, 0), signed_pairs(b, 0)),
                 multiply_pairs(unsigned_pairs(a, 1), signed_pairs(b, 1)));
#endif
}

// The same for two quads in each lane, whose sums must still fit when they are added.
HWY_INLINE IntVector multiply_octets(IntVector a, IntVector b, IntVector next_a, IntVector next_b) {
#if SARD_X86_VECTORS
  const hn::Repartition<int16_t, IntTag> shorts;
  const auto sums = hn::Add(hn::BitCast(shorts, multiply_bytes(a, b)),
                            hn::BitCast(shorts, multiply_bytes(next_a, next_b)));
  return multiply_pairs(hn::BitCast(kInts, sums), hn::Set(kInts, kPairOfOnes));
#else
  return hn::Add(multiply_quads(a, b), multiply_quads(next_a, next_b));
#endif
}

// The first `count` elements, or a whole vector of them, and zeros after. `count` may be negative.
template <class Tag, class T>
HWY_INLINE auto load_available(Tag tag, const T* source, int64_t count) {
  constexpr int64_t kCount = hn::MaxLanes(Tag());
  if (count >= kCount) return hn::LoadU(tag, source);
#if HWY_TARGET == HWY_AVX3
  return hn::MaskedLoad(hn::FirstN(tag, std::max<int64_t>(count, 0)), tag, source);
#else
  T lanes[kCount] = {};
  for (int64_t lane = 0; lane < count; ++lane) lanes[lane] = source[lane];
  return hn::LoadU(tag, lanes);
#endif
}

template <class Vector, class Tag, class T>
HWY_INLINE void store_available(Vector vector, Tag tag, T* destination, int64_t count) {
  constexpr int64_t kCount = hn::MaxLanes(Tag());
  if (count >= kCount) return hn::StoreU(vector, tag, destination);
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(vector, hn::FirstN(tag, std::max<int64_t>(count, 0)), tag, destination);
#else
  T lanes[kCount];
  hn::StoreU(vector, tag, lanes);
  for (int64_t lane = 0; lane < count; ++lane) destination[lane] = lanes[lane];
#endif
}

#if HWY_TARGET == HWY_AVX3
// A count from 1 to 64 that is used without a branch, around which the compiler would spill a tile.
struct MaskedCount {
  int64_t count;

  HWY_INLINE MaskedCount operator-(int64_t lanes) const { return {count - lanes}; }
  HWY_INLINE uint64_t bits() const { return ~uint64_t{0} >> (64 - count); }
};

HWY_INLINE hn::Vec128<uint8_t> load_available(hn::Full128<uint8_t> /*tag*/, const uint8_t* source,
                                              MaskedCount count) {
  return {_mm_maskz_loadu_epi8(static_cast<__mmask16>(count.bits()), source)};
}

HWY_INLINE void store_available(hn::Vec512<uint8_t> vector, hn::Full512<uint8_t> /*tag*/,
                                uint8_t* destination, MaskedCount count) {
  _mm512_mask_storeu_epi8(destination, count.bits(), vector.raw);
}
#else
using MaskedCount = int64_t;
#endif

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// Between coded bytes and levels: floats that count steps of the scale from the zero point.
#if defined(SARD_KERNELS_ELEMENTWISE_INTEGER_CODES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_ELEMENTWISE_INTEGER_CODES_INL_H
#undef SARD_KERNELS_ELEMENTWISE_INTEGER_CODES_INL_H
#else
#define SARD_KERNELS_ELEMENTWISE_INTEGER_CODES_INL_H
#endif

#include "kernels/elementwise/quantize.h"
#include "kernels/simd/float_loops-inl.h"
#include "kernels/simd/integers-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

HWY_INLINE int32_t sign_offset(const ByteCoding& coding) {
  return coding.is_signed ? kSignOffset : 0;
}

class CodeReader {
 public:
  HWY_INLINE explicit CodeReader(const ByteCoding& coding)
      : flip_(hn::Set(kInts, sign_offset(coding) | kIntegerBits)),
        zero_(splat(0x1p23F + static_cast<float>(coding.zero_point + sign_offset(coding)))) {}

  // Lanes past `available` hold any number.
  HWY_INLINE FloatVector load(const uint8_t* codes, auto available) const {
    return levels(hn::PromoteTo(kInts, load_available(kBytes, codes, available)));
  }

  HWY_INLINE FloatVector levels(IntVector codes) const {
    return hn::Sub(hn::BitCast(kFloats, hn::Xor(codes, flip_)), zero_);
  }

 private:
  static constexpr int32_t kIntegerBits = 0x4B000000;  // of 2^23, whose last bit counts ones

  IntVector flip_;
  FloatVector zero_;
};

class CodeWriter {
 public:
  HWY_INLINE explicit CodeWriter(const ByteCoding& coding)
      : zero_(coding.zero_point + sign_offset(coding)),
        flip_(coding.is_signed ? kTopBits : 0),
        low_(bound(coding.low, coding.scale, 0)),
        high_(bound(coding.high, coding.scale, 255)),
        lowest_(hn::Mul(hn::Add(hn::NearestInt(low_), hn::Set(kInts, zero_)),
                        hn::Set(kInts, 0x01010101))) {}

  // The level that a code would stand for.
  HWY_INLINE FloatVector rounded(FloatVector level) const {
    return hn::Round(clamp(level, low_, high_));
  }

  // Writes up to kPanelWidth codes. level_at(lane) gives the vector that begins at that element.
  template <class Levels>
  HWY_INLINE void store(uint8_t* codes, auto count, const Levels& level_at) const {
#if HWY_TARGET == HWY_AVX3
    const auto words = [&](int64_t lane) HWY_ATTR {
      const auto whole = [&](int64_t at) HWY_ATTR {
        return _mm512_cvtps_epi32(at_most(level_at(at), high_).raw);
      };
      return _mm512_adds_epi16(_mm512_packs_epi32(whole(lane), whole(lane + kLanes)),
                               _mm512_set1_epi16(static_cast<int16_t>(zero_)));
    };
    // Packing works within blocks of 128 bits.
    const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    const __m512i packed = _mm512_packus_epi16(words(0), words(2 * kLanes));
    const IntVector bytes = {_mm512_permutexvar_epi32(order, _mm512_max_epu8(packed, lowest_.raw))};
    const hn::ScalableTag<uint8_t> row;
    store_available(hn::BitCast(row, hn::Xor(bytes, hn::Set(kInts, flip_))), row, codes, count);
#elif HWY_TARGET == HWY_AVX2
    const auto whole = [&](int64_t at) HWY_ATTR {
      return _mm256_cvtps_epi32(clamp(level_at(at), low_, high_).raw);
    };
    const __m256i words = _mm256_add_epi16(_mm256_packs_epi32(whole(0), whole(kLanes)),
                                           _mm256_set1_epi16(static_cast<int16_t>(zero_)));
    const __m128i bytes = _mm_shuffle_epi32(
        _mm_packus_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1)), 0xD8);
    store_available(hn::Vec128<uint8_t>{_mm_xor_si128(bytes, _mm_set1_epi32(flip_))},
                    hn::Full128<uint8_t>(), codes, count);
#else
    SARD_UNROLL
    for (int64_t lane = 0; lane < kPanelWidth; lane += kLanes) {
      const IntVector whole = hn::NearestInt(clamp(level_at(lane), low_, high_));
      const auto bytes = hn::DemoteTo(kBytes, hn::Add(whole, hn::Set(kInts, zero_)));
      store_available(hn::Xor(bytes, hn::Set(kBytes, static_cast<uint8_t>(flip_))), kBytes,
                      codes + lane, count - lane);
    }
#endif
  }

 private:
  HWY_INLINE FloatVector bound(float number, float scale, int32_t last_code) const {
    const auto least = static_cast<float>(-zero_);
    if (number == (last_code == 0 ? ByteCoding().low : ByteCoding().high))
      return splat(least + static_cast<float>(last_code));
    return splat(std::clamp(number / scale, least, least + 255));
  }

  int32_t zero_;  // as if the codes were unsigned
  int32_t flip_;
  FloatVector low_;
  FloatVector high_;
  IntVector lowest_;  // the unsigned code of the lower bound, in every byte
};

// Adds a coded byte to a level, and gives a level of a third coding.
class LevelAdder {
 public:
  HWY_INLINE LevelAdder(const ByteCoding& left, const ByteCoding& right, const ByteCoding& sum)
      : reader_(right),
        left_(splat(left.scale / sum.scale)),
        right_(splat(right.scale / sum.scale)) {}

  HWY_INLINE FloatVector operator()(FloatVector left, FloatVector right) const {
    return hn::MulAdd(left, left_, hn::Mul(right, right_));
  }

  HWY_INLINE FloatVector operator()(FloatVector left, const uint8_t* right, auto available) const {
    return (*this)(left, reader_.load(right, available));
  }

 private:
  CodeReader reader_;
  FloatVector left_;
  FloatVector right_;
};

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

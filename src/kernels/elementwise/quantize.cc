#include "kernels/elementwise/quantize.h"

#include <algorithm>
#include <cmath>

#define SARD_KERNEL_FILE "kernels/elementwise/quantize.cc"
#include "kernels/simd/simd.h"

#include "kernels/elementwise/integer_codes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

inline constexpr hn::RebindToSigned<FloatTag> kWholeNumbers;

// Calls body(index, available, scales, zero points) for each vector.
template <class Body>
HWY_INLINE void for_each_scaled_vector(const ByteQuantization& quantization, int64_t count,
                                       Body body) {
  const float* scales = quantization.scales;
  const float* points = quantization.zero_points;
  int64_t index = 0;
  if (quantization.shared) {
    const FloatVector scale = splat(*scales);
    const FloatVector point = splat(*points);
    for (; index + kLanes <= count; index += kLanes) body(index, kLanes, scale, point);
    if (index < count) body(index, count - index, scale, point);
    return;
  }
  for (; index + kLanes <= count; index += kLanes) {
    body(index, kLanes, hn::LoadU(kFloats, scales + index), hn::LoadU(kFloats, points + index));
  }
  if (const int64_t rest = count - index; rest > 0) {
    body(index, rest, load_first(scales + index, rest), load_first(points + index, rest));
  }
}

template <class Byte>
HWY_INLINE void quantize_to(const ByteQuantization& quantization, const float* input, Byte* output,
                            int64_t count) {
  const hn::Rebind<Byte, FloatTag> bytes;
  for_each_scaled_vector(
      quantization, count,
      [=](int64_t index, int64_t available, FloatVector scale, FloatVector point) HWY_ATTR {
        // Adding this rounds to a whole number; what is too large for that saturates anyway.
        const FloatVector rounder = splat(0x1.8p23F);
        const FloatVector quotient = hn::Div(load_up_to(input + index, available), scale);
        const FloatVector value = clamp(
            hn::Sub(hn::Add(quotient, rounder), hn::Sub(rounder, point)), splat(-128), splat(255));
        const auto codes = hn::DemoteTo(
            bytes,
            hn::ConvertTo(kWholeNumbers, hn::IfThenElse(hn::Eq(value, value), value, splat(-128))));
        if (available == kLanes) return hn::StoreU(codes, bytes, output + index);
        Byte lanes[kLanes];
        hn::StoreU(codes, bytes, lanes);
        std::copy_n(lanes, std::min(available, kLanes), output + index);
      });
}

// Multiplying by the scale's reciprocal is faster than dividing, and rounds to the same codes
// unless a level is NaN or very near a tie. Says whether it has written a row that way.
HWY_INLINE bool quantize_by_product([[maybe_unused]] const CodeWriter& writer,
                                    [[maybe_unused]] FloatVector reciprocal,
                                    [[maybe_unused]] const float* input,
                                    [[maybe_unused]] uint8_t* output) {
#if HWY_TARGET == HWY_AVX3
  FloatVector levels[kTileVectors];
  __mmask16 are_clear = 0xFFFF;
  SARD_UNROLL
  for (int vector = 0; vector < kTileVectors; ++vector) {
    levels[vector] = hn::Mul(hn::LoadU(kFloats, input + vector * kLanes), reciprocal);
    const FloatVector fraction = hn::Abs(FloatVector{_mm512_reduce_ps(levels[vector].raw, 0)});
    // Levels that do not saturate are off by less than 256 * 3 * 2^-24.
    are_clear = _mm512_mask_cmp_ps_mask(are_clear, fraction.raw, splat(0.4999F).raw, _CMP_LT_OQ);
  }
  if (are_clear != 0xFFFF) return false;
  writer.store(output, kPanelWidth, [&](int64_t lane) HWY_ATTR { return levels[lane / kLanes]; });
  return true;
#else
  return false;
#endif
}

// Whole rows are narrowed together, which is faster. Returns how many floats that took care of.
HWY_INLINE int64_t quantize_rows(const ByteCoding& coding, const float* input, uint8_t* output,
                                 int64_t count) {
  const CodeWriter writer(coding);
  const FloatVector scale = splat(coding.scale);
  const FloatVector level_of_nan =
      splat(static_cast<float>(-coding.zero_point - sign_offset(coding)));
  const float reciprocal = 1 / coding.scale;
  const bool multiplies = std::isnormal(reciprocal);
  int64_t done = 0;
  for (; done + kPanelWidth <= count; done += kPanelWidth) {
    if (multiplies && quantize_by_product(writer, splat(reciprocal), input + done, output + done))
      continue;
    writer.store(output + done, kPanelWidth, [=](int64_t lane) HWY_ATTR {
      const FloatVector level = hn::Div(hn::LoadU(kFloats, input + done + lane), scale);
      return hn::IfThenElse(hn::Eq(level, level), level, level_of_nan);
    });
  }
  return done;
}

HWY_FLATTEN void quantize(const ByteQuantization& quantization, const float* input, uint8_t* output,
                          int64_t count) {
  if (quantization.shared) {
    const int64_t done =
        quantize_rows({*quantization.scales, static_cast<int32_t>(*quantization.zero_points),
                       quantization.is_signed},
                      input, output, count);
    input += done;
    output += done;
    count -= done;
  }
  if (!quantization.is_signed) return quantize_to(quantization, input, output, count);
  quantize_to(quantization, input, reinterpret_cast<int8_t*>(output), count);
}

template <class Byte>
HWY_INLINE void dequantize_from(const ByteQuantization& quantization, const Byte* input,
                                float* output, int64_t count) {
  const hn::Rebind<Byte, FloatTag> bytes;
  for_each_scaled_vector(
      quantization, count,
      [=](int64_t index, int64_t available, FloatVector scale, FloatVector point) HWY_ATTR {
        Byte lanes[kLanes] = {};
        if (available < kLanes) std::copy_n(input + index, available, lanes);
        const auto codes = hn::LoadU(bytes, available < kLanes ? lanes : input + index);
        const FloatVector value = hn::ConvertTo(kFloats, hn::PromoteTo(kWholeNumbers, codes));
        store_up_to(hn::Mul(hn::Sub(value, point), scale), output + index, available);
      });
}

void dequantize(const ByteQuantization& quantization, const uint8_t* input, float* output,
                int64_t count) {
  if (!quantization.is_signed) return dequantize_from(quantization, input, output, count);
  dequantize_from(quantization, reinterpret_cast<const int8_t*>(input), output, count);
}

Range range_with_zero(const float* input, int64_t count) {
  FloatVector low = splat(0);
  FloatVector high = low;
  FloatVector other_low = low;
  FloatVector other_high = low;
  int64_t index = 0;
  for (; index + 2 * kLanes <= count; index += 2 * kLanes) {
    const FloatVector first = hn::LoadU(kFloats, input + index);
    const FloatVector second = hn::LoadU(kFloats, input + index + kLanes);
    low = at_most(low, first);
    high = at_least(high, first);
    other_low = at_most(other_low, second);
    other_high = at_least(other_high, second);
  }
  for (; index < count; index += kLanes) {
    const FloatVector x = load_up_to(input + index, count - index);
    low = at_most(low, x);
    high = at_least(high, x);
  }
  return {hn::GetLane(hn::MinOfLanes(kFloats, hn::Min(low, other_low))),
          hn::GetLane(hn::MaxOfLanes(kFloats, hn::Max(high, other_high)))};
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void quantize(const ByteQuantization& quantization, const float* input, uint8_t* output,
              int64_t count) {
  SARD_DISPATCH(quantize)(quantization, input, output, count);
}

void dequantize(const ByteQuantization& quantization, const uint8_t* input, float* output,
                int64_t count) {
  SARD_DISPATCH(dequantize)(quantization, input, output, count);
}

Range range_with_zero(const float* input, int64_t count) {
  return SARD_DISPATCH(range_with_zero)(input, count);
}

ByteCoding coding_for(Range range) {
  const float scale = range.low == range.high ? 1 : (range.high - range.low) / 255;
  const float code = std::nearbyint(std::clamp(-range.low / scale, 0.F, 255.F));
  return {scale, std::isnan(code) ? 0 : static_cast<int32_t>(code)};
}

}  // namespace sard::kernels
#endif

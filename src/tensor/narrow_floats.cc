#include "tensor/narrow_floats.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "base/cpu.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace sard {
namespace {

constexpr uint32_t kFloatInfinityBits = 0x7F800000;

// Codes are those of magnitudes: the sign is a bit above them.
struct FloatFormat {
  int mantissa_bits;
  int bias;
  uint32_t sign;
  uint32_t largest;
  uint32_t overflow;  // without saturation
  uint32_t nan;
};

FloatFormat float_format(DType type) {
  switch (type) {
    case DType::kFloat16: return {10, 15, 0x8000, 0x7BFF, 0x7C00, 0x7E00};
    case DType::kFloat8E4M3Fn: return {3, 7, 0x80, 0x7E, 0x7F, 0x7F};
    case DType::kFloat8E4M3Fnuz: return {3, 8, 0x80, 0x7F, 0x80, 0x80};
    case DType::kFloat8E5M2: return {2, 15, 0x80, 0x7B, 0x7C, 0x7E};
    case DType::kFloat8E5M2Fnuz: return {2, 16, 0x80, 0x7F, 0x80, 0x80};
    // These have neither infinity nor NaN.
    case DType::kFloat6E2M3: return {3, 1, 0x20, 0x1F, 0x1F, 0};
    case DType::kFloat6E3M2: return {2, 3, 0x20, 0x1F, 0x1F, 0};
    case DType::kFloat4E2M1: return {1, 1, 0x8, 0x7, 0x7, 0};
    default: fail_unsupported_type(type);
  }
}

float power_of_two(int exponent) { return std::bit_cast<float>((exponent + 127) << 23); }

float decode_float(const FloatFormat& format, uint32_t code) {
  const uint32_t magnitude = code & (format.sign - 1);
  float value = 0;
  if (code == format.sign && format.nan == format.sign) {
    value = std::numeric_limits<float>::quiet_NaN();
  } else if (magnitude > format.largest) {
    const bool infinite = magnitude == format.overflow && magnitude != format.nan;
    value = std::bit_cast<float>(infinite ? kFloatInfinityBits : 0x7FC00000);
  } else if (magnitude >> format.mantissa_bits == 0) {
    value = static_cast<float>(magnitude) * power_of_two(1 - format.bias - format.mantissa_bits);
  } else {
    value = std::bit_cast<float>((magnitude << (23 - format.mantissa_bits)) +
                                 ((127 - format.bias) << 23));
  }
  return std::bit_cast<float>(std::bit_cast<uint32_t>(value) |
                              ((code & format.sign) != 0 ? 1U << 31 : 0));
}

uint32_t shift_to_nearest_even(uint32_t bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

uint32_t encode_float(const FloatFormat& format, float value, bool saturate) {
  const float magnitude = std::abs(value);
  uint32_t code = format.nan;
  if (magnitude < power_of_two(1 - format.bias)) {
    // The sum's last place is the format's smallest step, so the addition does the rounding.
    const float rounder = power_of_two(24 - format.bias - format.mantissa_bits);
    code = std::bit_cast<uint32_t>(magnitude + rounder) - std::bit_cast<uint32_t>(rounder);
    if (code == 0 && format.nan == format.sign) return 0;  // There is no negative zero.
  } else if (!std::isnan(value)) {
    code = shift_to_nearest_even(std::bit_cast<uint32_t>(magnitude) - ((127 - format.bias) << 23),
                                 23 - format.mantissa_bits);
    if (code > format.largest) code = saturate ? format.largest : format.overflow;
  }
  return code | (std::signbit(value) ? format.sign : 0);
}

float decode_exponent(uint32_t code) {
  return std::bit_cast<float>(code == 0 ? 0x400000 : code == 0xFF ? 0x7FC00000 : code << 23);
}

uint8_t encode_exponent(float value, const ConvertOptions& options) {
  constexpr uint8_t kNan = 0xFF;
  const double magnitude = std::abs(value);
  if (std::isnan(value)) return kNan;
  if (magnitude < 0x1p-127) return options.saturate ? 0 : kNan;
  if (magnitude > 0x1p127) return options.saturate ? 0xFE : kNan;
  int exponent = 0;
  const double fraction = std::frexp(magnitude, &exponent);
  const bool raise = options.round_mode == RoundMode::kUp
                         ? fraction > 0.5
                         : options.round_mode == RoundMode::kNearest && fraction >= 0.75;
  return static_cast<uint8_t>(exponent + 126 + (raise ? 1 : 0));
}

using ByteTable = std::array<float, 256>;

template <DType kType>
const ByteTable& byte_table() {
  static const ByteTable table = [] {
    ByteTable values;
    for (uint32_t code = 0; code < values.size(); ++code) {
      values[code] = kType == DType::kFloat8E8M0 ? decode_exponent(code)
                                                 : decode_float(float_format(kType), code);
    }
    return values;
  }();
  return table;
}

const ByteTable& byte_table(DType type) {
  switch (type) {
    case DType::kFloat8E4M3Fn: return byte_table<DType::kFloat8E4M3Fn>();
    case DType::kFloat8E4M3Fnuz: return byte_table<DType::kFloat8E4M3Fnuz>();
    case DType::kFloat8E5M2: return byte_table<DType::kFloat8E5M2>();
    case DType::kFloat8E5M2Fnuz: return byte_table<DType::kFloat8E5M2Fnuz>();
    case DType::kFloat8E8M0: return byte_table<DType::kFloat8E8M0>();
    case DType::kFloat6E2M3: return byte_table<DType::kFloat6E2M3>();
    case DType::kFloat6E3M2: return byte_table<DType::kFloat6E3M2>();
    case DType::kFloat4E2M1: return byte_table<DType::kFloat4E2M1>();
    default: fail_unsupported_type(type);
  }
}

// Each converts as many leading elements as the processor has instructions for, and counts them.
#ifdef __x86_64__

bool has_half_instructions() { return has_cpu_features(kFloat16Conversion); }

[[gnu::target("f16c")]] int64_t widen_half_vectors(const uint16_t* input, float* output,
                                                   int64_t count) {
  int64_t index = 0;
  for (; index + 8 <= count; index += 8) {
    const __m128i halves = _mm_loadu_si128(reinterpret_cast<const __m128i*>(input + index));
    _mm256_storeu_ps(output + index, _mm256_cvtph_ps(halves));
  }
  return index;
}

[[gnu::target("f16c")]] int64_t narrow_half_vectors(const float* input, uint16_t* output,
                                                    int64_t count) {
  int64_t index = 0;
  for (; index + 8 <= count; index += 8) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(output + index),
                     _mm256_cvtps_ph(_mm256_loadu_ps(input + index), _MM_FROUND_TO_NEAREST_INT));
  }
  return index;
}

#else

bool has_half_instructions() { return false; }
int64_t widen_half_vectors(const uint16_t*, float*, int64_t) { return 0; }
int64_t narrow_half_vectors(const float*, uint16_t*, int64_t) { return 0; }

#endif

}  // namespace

void widen_floats(DType from, const void* input, float* output, int64_t count) {
  const auto* halves = static_cast<const uint16_t*>(input);
  if (from == DType::kBfloat16) {
    std::transform(halves, halves + count, output,
                   [](uint32_t code) { return std::bit_cast<float>(code << 16); });
  } else if (from == DType::kFloat16) {
    const int64_t done = has_half_instructions() ? widen_half_vectors(halves, output, count) : 0;
    std::transform(halves + done, halves + count, output + done,
                   [](uint32_t code) { return decode_float(float_format(DType::kFloat16), code); });
  } else {
    const auto* codes = static_cast<const uint8_t*>(input);
    const ByteTable& table = byte_table(from);
    std::transform(codes, codes + count, output, [&](uint8_t code) { return table[code]; });
  }
}

void narrow_floats(const float* input, DType to, void* output, int64_t count,
                   const ConvertOptions& options) {
  auto* halves = static_cast<uint16_t*>(output);
  auto* codes = static_cast<uint8_t*>(output);
  if (to == DType::kBfloat16) {
    std::transform(input, input + count, halves, [](float value) {
      const auto bits = std::bit_cast<uint32_t>(value);
      const bool nan = (bits & 0x7FFFFFFF) > kFloatInfinityBits;
      return static_cast<uint16_t>(nan ? (bits >> 16) | 0x40 : shift_to_nearest_even(bits, 16));
    });
  } else if (to == DType::kFloat16) {
    const int64_t done = has_half_instructions() ? narrow_half_vectors(input, halves, count) : 0;
    std::transform(input + done, input + count, halves + done, [](float value) {
      return static_cast<uint16_t>(encode_float(float_format(DType::kFloat16), value, false));
    });
  } else if (to == DType::kFloat8E8M0) {
    std::transform(input, input + count, codes,
                   [&](float value) { return encode_exponent(value, options); });
  } else {
    std::transform(input, input + count, codes, [&, format = float_format(to)](float value) {
      return static_cast<uint8_t>(encode_float(format, value, options.saturate));
    });
  }
}

float round_to_odd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(value)) return nearest;
  const uint32_t truncated =
      std::bit_cast<uint32_t>(nearest) - (std::abs(nearest) > std::abs(value) ? 1 : 0);
  return std::bit_cast<float>(truncated | 1);
}

}  // namespace sard

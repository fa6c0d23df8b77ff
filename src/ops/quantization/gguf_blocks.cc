#include "ops/quantization/gguf_blocks.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "ops/quantization/gguf_codebooks.h"
#include "tensor/narrow_floats.h"

namespace sard::ops {
namespace {

using Bytes = const uint8_t*;

constexpr std::array<float, 16> kNonLinearLevels = {-127, -104, -83, -65, -49, -35, -22, -10,
                                                    1,    13,   25,  38,  53,  69,  89,  113};
// float4e2m1, doubled.
constexpr std::array<float, 16> kFloat4Levels = {0, 1,  2,  3,  4,  6,  8,  12,
                                                 0, -1, -2, -3, -4, -6, -8, -12};

float half_at(Bytes bytes) {
  const auto code = static_cast<uint16_t>(bytes[0] | bytes[1] << 8);
  float value = 0;
  widen_floats(DType::kFloat16, &code, &value, 1);
  return value;
}

// Codes of kBits each. A stripe of kStripe bytes gives its lowest bits first, then the next ones.
template <int kCount, int kBits, int kStripe>
std::array<uint8_t, kCount> striped(Bytes bytes) {
  std::array<uint8_t, kCount> codes;
  for (int next = 0; next < kCount; bytes += kStripe) {
    for (int shift = 0; shift < 8; shift += kBits, next += kStripe) {
      for (int byte = 0; byte < kStripe; ++byte) {
        codes[next + byte] = bytes[byte] >> shift & ((1 << kBits) - 1);
      }
    }
  }
  return codes;
}

template <int kShift, size_t kCount>
std::array<uint8_t, kCount> joined(std::array<uint8_t, kCount> low,
                                   const std::array<uint8_t, kCount>& high) {
  for (size_t index = 0; index < kCount; ++index) low[index] |= high[index] << kShift;
  return low;
}

// Each product is exact or stands alone, so a fused multiply-add would give the same results.
template <int kCount, class Code>
void rescale(const Code* codes, int zero, float scale, float* output) {
  for (int index = 0; index < kCount; ++index) {
    output[index] = scale * static_cast<float>(codes[index] - zero);
  }
}

template <int kCount>
void rescale_and_add(Bytes codes, float scale, float offset, float* output) {
  for (int index = 0; index < kCount; ++index) {
    output[index] = scale * static_cast<float>(codes[index]) + offset;
  }
}

template <int kCount>
void look_up(Bytes bytes, const std::array<float, 16>& levels, float scale, float* output) {
  for (const uint8_t code : striped<kCount, 4, kCount / 2>(bytes)) *output++ = scale * levels[code];
}

std::array<uint8_t, 32> five_bit_codes(Bytes bytes) {
  return joined<4>(striped<32, 4, 16>(bytes + 4), striped<32, 1, 1>(bytes));
}

const int8_t* as_signed(Bytes bytes) { return reinterpret_cast<const int8_t*>(bytes); }

void q1_0(Bytes block, float* y) {
  const float scale = half_at(block);
  for (const uint8_t bit : striped<128, 1, 1>(block + 2)) *y++ = bit != 0 ? scale : -scale;
}

void q2_0(Bytes block, float* y) {
  rescale<64>(striped<64, 2, 1>(block + 2).data(), 1, half_at(block), y);
}

void q4_0(Bytes block, float* y) {
  rescale<32>(striped<32, 4, 16>(block + 2).data(), 8, half_at(block), y);
}

void q4_1(Bytes block, float* y) {
  rescale_and_add<32>(striped<32, 4, 16>(block + 4).data(), half_at(block), half_at(block + 2), y);
}

void q5_0(Bytes block, float* y) {
  rescale<32>(five_bit_codes(block + 2).data(), 16, half_at(block), y);
}

void q5_1(Bytes block, float* y) {
  rescale_and_add<32>(five_bit_codes(block + 4).data(), half_at(block), half_at(block + 2), y);
}

void q8_0(Bytes block, float* y) { rescale<32>(as_signed(block + 2), 0, half_at(block), y); }

void q8_1(Bytes block, float* y) { rescale<32>(as_signed(block + 4), 0, half_at(block), y); }

void q2_k(Bytes block, float* y) {
  const auto codes = striped<256, 2, 32>(block + 16);
  const float scale = half_at(block + 80);
  const float minimum = half_at(block + 82);
  for (int64_t group = 0; group < 16; ++group) {
    rescale_and_add<16>(&codes[16 * group], scale * static_cast<float>(block[group] & 15),
                        -minimum * static_cast<float>(block[group] >> 4), y + 16 * group);
  }
}

void q3_k(Bytes block, float* y) {
  const auto codes = joined<2>(striped<256, 2, 32>(block + 32), striped<256, 1, 32>(block));
  const auto factors = joined<4>(striped<16, 4, 8>(block + 96), striped<16, 2, 4>(block + 104));
  const float scale = half_at(block + 108);
  for (int64_t group = 0; group < 16; ++group) {
    rescale<16>(&codes[16 * group], 4, scale * static_cast<float>(factors[group] - 32),
                y + 16 * group);
  }
}

// Eight groups, whose six-bit scales and minimums share twelve bytes.
void rescale_groups_of_32(Bytes block, const std::array<uint8_t, 256>& codes, float* y) {
  const float scale = half_at(block);
  const float minimum = half_at(block + 2);
  for (int64_t group = 0; group < 8; ++group) {
    const auto factor = [&](int shift) {
      const int own = block[4 + shift + group % 4];
      return static_cast<float>(group < 4 ? own & 63
                                          : (block[8 + group] >> shift & 15) | (own >> 6 << 4));
    };
    rescale_and_add<32>(&codes[32 * group], scale * factor(0), -minimum * factor(4),
                        y + 32 * group);
  }
}

void q4_k(Bytes block, float* y) {
  rescale_groups_of_32(block, striped<256, 4, 32>(block + 16), y);
}

void q5_k(Bytes block, float* y) {
  rescale_groups_of_32(
      block, joined<4>(striped<256, 4, 32>(block + 48), striped<256, 1, 32>(block + 16)), y);
}

void q6_k(Bytes block, float* y) {
  const auto codes = joined<4>(striped<256, 4, 64>(block), striped<256, 2, 32>(block + 128));
  const float scale = half_at(block + 208);
  for (int64_t group = 0; group < 16; ++group) {
    rescale<16>(&codes[16 * group], 32, scale * static_cast<float>(as_signed(block + 192)[group]),
                y + 16 * group);
  }
}

void q8_k(Bytes block, float* y) {
  float scale = 0;
  std::memcpy(&scale, block, sizeof scale);
  rescale<256>(as_signed(block + 4), 0, scale, y);
}

void iq4_nl(Bytes block, float* y) { look_up<32>(block + 2, kNonLinearLevels, half_at(block), y); }

void iq4_xs(Bytes block, float* y) {
  const auto factors = joined<4>(striped<8, 4, 1>(block + 4), striped<8, 2, 1>(block + 2));
  const float scale = half_at(block);
  for (int64_t group = 0; group < 8; ++group) {
    look_up<32>(block + 8 + 16 * group, kNonLinearLevels,
                scale * static_cast<float>(factors[group] - 32), y + 32 * group);
  }
}

// A byte is a fraction of 256, whose first digits in base three are the codes.
void tq1_0(Bytes block, float* y) {
  const float scale = half_at(block + 52);
  for (const int stripe : {32, 16, 4}) {
    for (int power = 1; power <= (stripe == 4 ? 27 : 81); power *= 3) {
      for (int byte = 0; byte < stripe; ++byte) {
        *y++ = scale * static_cast<float>(((block[byte] * power & 255) * 3 >> 8) - 1);
      }
    }
    block += stripe;
  }
}

void tq2_0(Bytes block, float* y) {
  rescale<256>(striped<256, 2, 32>(block).data(), 1, half_at(block + 64), y);
}

void mxfp4(Bytes block, float* y) {
  look_up<32>(block + 1, kFloat4Levels, std::ldexp(1.0F, block[0] - 128), y);
}

// The scales are float8e4m3 without a sign, and its NaN stands for zero.
void nvfp4(Bytes block, float* y) {
  for (int64_t group = 0; group < 4; ++group) {
    const int exponent = block[group] >> 3 & 15;
    const int mantissa = (block[group] & 7) + (exponent == 0 ? 0 : 8);
    const float scale = std::ldexp(static_cast<float>(mantissa), std::max(exponent, 1) - 11);
    look_up<16>(block + 4 + 8 * group, kFloat4Levels, block[group] == 127 ? 0 : scale,
                y + 16 * group);
  }
}

// The formats with codebooks have 32 runs of eight values.
uint32_t field(Bytes bytes, int first_bit, int bits) {
  uint32_t value = 0;
  for (int byte = (first_bit + bits - 1) / 8; byte >= first_bit / 8; --byte)
    value = value << 8 | bytes[byte];
  return value >> first_bit % 8 & ((1U << bits) - 1);
}

// Seven signs, and an eighth that makes the number of negative values even.
uint32_t with_parity(uint32_t signs) { return signs | (std::popcount(signs) & 1U) << 7; }

template <size_t kLevels>
void write_row(const Codebook<kLevels>& book, uint32_t entry, int count, float scale,
               uint32_t signs, float shift, float* y) {
  for (size_t digits = book.entries[entry]; count > 0; --count, digits /= kLevels, signs >>= 1) {
    const float value = scale * (book.levels[digits % kLevels] + shift);
    *y++ = (signs & 1U) != 0 ? -value : value;
  }
}

float odd_multiple(float scale, uint32_t code) { return scale * static_cast<float>(2 * code + 1); }

void iq1_s(Bytes block, float* y) {
  const float scale = half_at(block);
  for (int run = 0; run < 32; ++run, y += 8) {
    const int group = run / 4 * 16;
    const uint32_t entry = block[2 + run] | field(block + 34, group + run % 4 * 3, 3) << 8;
    write_row(kIq1SCodebook, entry, 8, odd_multiple(scale, field(block + 34, group + 12, 3)), 0,
              field(block + 34, group + 15, 1) != 0 ? -0.125F : 0.125F, y);
  }
}

// The block's scale is spread over the top four bits of four words.
void iq1_m(Bytes block, float* y) {
  const auto part = [&](int low, int high) {
    return static_cast<uint8_t>(block[low] >> 4 | (block[high] & 0xF0));
  };
  const float scale = half_at(std::array{part(49, 51), part(53, 55)}.data());
  for (int run = 0; run < 32; ++run, y += 8) {
    const uint32_t entry = block[run] | field(block + 32, run * 4, 3) << 8;
    write_row(kIq1SCodebook, entry, 8,
              odd_multiple(scale, field(block + 48, run / 8 * 16 + run / 2 % 4 * 3, 3)), 0,
              field(block + 32, run * 4 + 3, 1) != 0 ? -0.125F : 0.125F, y);
  }
}

void iq2_xxs(Bytes block, float* y) {
  const float scale = half_at(block) / 8;
  for (int run = 0; run < 32; ++run, y += 8) {
    const int group = run / 4 * 64;
    write_row(kIq2XxsCodebook, field(block + 2, group + run % 4 * 8, 8), 8,
              odd_multiple(scale, field(block + 2, group + 60, 4)),
              with_parity(field(block + 2, group + 32 + run % 4 * 7, 7)), 0, y);
  }
}

void iq2_xs(Bytes block, float* y) {
  const float scale = half_at(block) / 8;
  for (int run = 0; run < 32; ++run, y += 8) {
    write_row(kIq2XsCodebook, field(block + 2, run * 16, 9), 8,
              odd_multiple(scale, field(block + 66, run / 2 * 4, 4)),
              with_parity(field(block + 2, run * 16 + 9, 7)), 0, y);
  }
}

void iq2_s(Bytes block, float* y) {
  const float scale = half_at(block) / 8;
  for (int run = 0; run < 32; ++run, y += 8) {
    write_row(kIq2SCodebook, block[2 + run] | field(block + 66, run * 2, 2) << 8, 8,
              odd_multiple(scale, field(block + 74, run / 2 * 4, 4)), block[34 + run], 0, y);
  }
}

// In the last two, a run is two rows of four.
void iq3_xxs(Bytes block, float* y) {
  const float scale = half_at(block) / 4;
  for (int row = 0; row < 64; ++row, y += 4) {
    const int group = row / 8 * 32;
    const uint32_t signs = with_parity(field(block + 66, group + row / 2 % 4 * 7, 7));
    write_row(kIq3XxsCodebook, block[2 + row], 4,
              odd_multiple(scale, field(block + 66, group + 28, 4)), signs >> row % 2 * 4, 0, y);
  }
}

void iq3_s(Bytes block, float* y) {
  const float scale = half_at(block);
  for (int row = 0; row < 64; ++row, y += 4) {
    write_row(kIq3SCodebook, block[2 + row] | field(block + 66, row, 1) << 8, 4,
              odd_multiple(scale, field(block + 106, row / 8 * 4, 4)),
              field(block + 74, row * 4, 4), 0, y);
  }
}

constexpr BlockFormat kFormats[] = {
    {"gguf:q1_0", 128, 18, q1_0},       {"gguf:q2_0", 64, 18, q2_0},
    {"gguf:q4_0", 32, 18, q4_0},        {"gguf:q4_1", 32, 20, q4_1},
    {"gguf:q5_0", 32, 22, q5_0},        {"gguf:q5_1", 32, 24, q5_1},
    {"gguf:q8_0", 32, 34, q8_0},        {"gguf:q8_1", 32, 36, q8_1},
    {"gguf:q2_k", 256, 84, q2_k},       {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144, q4_k},      {"gguf:q5_k", 256, 176, q5_k},
    {"gguf:q6_k", 256, 210, q6_k},      {"gguf:q8_k", 256, 292, q8_k},
    {"gguf:iq4_nl", 32, 18, iq4_nl},    {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq1_0", 256, 54, tq1_0},     {"gguf:tq2_0", 256, 66, tq2_0},
    {"gguf:mxfp4", 32, 17, mxfp4},      {"gguf:nvfp4", 64, 36, nvfp4},
    {"gguf:iq1_s", 256, 50, iq1_s},     {"gguf:iq1_m", 256, 56, iq1_m},
    {"gguf:iq2_xxs", 256, 66, iq2_xxs}, {"gguf:iq2_xs", 256, 74, iq2_xs},
    {"gguf:iq2_s", 256, 82, iq2_s},     {"gguf:iq3_xxs", 256, 98, iq3_xxs},
    {"gguf:iq3_s", 256, 110, iq3_s},
};

}  // namespace

const BlockFormat& block_format(std::string_view name) {
  const auto format = std::ranges::find(kFormats, name, &BlockFormat::name);
  if (format != std::end(kFormats)) return *format;
  std::string known;
  for (const BlockFormat& entry : kFormats) {
    known += fmt::format("{}{}", known.empty() ? "" : ", ", entry.name);
  }
  fail(ErrorCode::kUnsupported, "there is no decoder for format '{}'; quantize to one of: {}", name,
       known);
}

}  // namespace sard::ops

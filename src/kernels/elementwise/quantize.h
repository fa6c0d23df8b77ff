// Linear quantization between floats and bytes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace sard::kernels {

// A byte stands for (byte - zero_point) * scale. Numbers are held between the bounds before they
// are coded, which needs a positive scale; they then round with ties to even, and saturate.
struct ByteCoding {
  float scale = 1;
  int32_t zero_point = 0;
  bool is_signed = false;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  bool operator==(const ByteCoding&) const = default;
};

struct ByteQuantization {
  const float* scales;
  const float* zero_points;  // whole numbers
  bool shared = true;        // One scale and zero point serve every element, or each has its own.
  bool is_signed = false;
};

// round(x / scale) + zero_point, with ties to even and saturation. NaN becomes the lowest code,
// so that signed and unsigned codes of the same levels agree.
void quantize(const ByteQuantization& quantization, const float* input, uint8_t* output,
              int64_t count);

// (x - zero_point) * scale
void dequantize(const ByteQuantization& quantization, const uint8_t* input, float* output,
                int64_t count);

struct Range {
  float low = 0;
  float high = 0;
};

inline Range joined(Range first, Range second) {
  return {std::min(first.low, second.low), std::max(first.high, second.high)};
}

// The smallest range that holds zero and every float but NaN.
Range range_with_zero(const float* input, int64_t count);

// The coding that DynamicQuantizeLinear chooses for a range.
ByteCoding coding_for(Range range);

}  // namespace sard::kernels

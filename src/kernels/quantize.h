// Linear quantization between floats and bytes.
#pragma once

#include <cstdint>

namespace sard::kernels {

struct ByteQuantization {
  const float* scales;
  const float* zero_points;  // whole numbers
  bool shared = true;        // One scale and zero point serve every element, or each has its own.
  bool is_signed = false;
};

// round(x / scale) + zero_point, with ties to even and saturation. NaN becomes 0.
void quantize(const ByteQuantization& quantization, const float* input, uint8_t* output,
              int64_t count);

// (x - zero_point) * scale
void dequantize(const ByteQuantization& quantization, const uint8_t* input, float* output,
                int64_t count);

struct Range {
  float low = 0;
  float high = 0;
};

// The smallest range that holds zero and every float but NaN.
Range range_with_zero(const float* input, int64_t count);

}  // namespace sard::kernels

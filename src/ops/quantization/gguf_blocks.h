// The block formats in which GGUF files hold quantized weights.
#pragma once

#include <cstdint>
#include <string_view>

namespace sard::ops {

struct BlockFormat {
  static constexpr int64_t kMostElements = 256;

  std::string_view name;
  int64_t elements;
  int64_t bytes;
  void (*decode)(const uint8_t* block, float* output);
};

// By its name in ONNX, such as "gguf:q4_0". Throws if there is no decoder for it.
const BlockFormat& block_format(std::string_view name);

}  // namespace sard::ops

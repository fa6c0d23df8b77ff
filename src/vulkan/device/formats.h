// How tensors lie on a device. An element takes a word, or two for int64, so that shaders need no
// optional feature to reach it: float16 is held as float, and narrow integers and bools as int32.
#pragma once

#include "tensor/tensor.h"

namespace sard::vulkan {

inline constexpr TypeSet kDeviceFloats = DType::kFloat32 | DType::kFloat16;
inline constexpr TypeSet kDeviceTypes =
    kDeviceFloats | kIndexTypes | DType::kInt8 | DType::kUint8 | DType::kBool;

inline int64_t element_words(DType type) { return type == DType::kInt64 ? 2 : 1; }
inline int64_t word_count(const Tensor& tensor) {
  return tensor.size() * element_words(tensor.type());
}

void write_words(const Tensor& tensor, uint32_t* words);
Tensor read_words(const uint32_t* words, DType type, const Shape& shape);

}  // namespace sard::vulkan

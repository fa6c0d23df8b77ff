#include "vulkan/device/formats.h"

#include "tensor/convert.h"
#include "vulkan/backend.h"

namespace sard::vulkan {
namespace {

DType held_as(DType type) {
  if (kDeviceFloats.contains(type)) return DType::kFloat32;
  return type == DType::kInt64 ? type : DType::kInt32;
}

}  // namespace

bool is_device_type(DType type) { return kDeviceTypes.contains(type); }

void write_words(const Tensor& tensor, uint32_t* words) {
  if (tensor.size() == 0) return;
  convert_elements(tensor.type(), tensor.bytes(), held_as(tensor.type()), words, tensor.size());
}

Tensor read_words(const uint32_t* words, DType type, const Shape& shape) {
  Tensor tensor(type, shape);
  if (tensor.size() > 0)
    convert_elements(held_as(type), words, type, tensor.bytes(), tensor.size());
  return tensor;
}

}  // namespace sard::vulkan

// A tensor that stays on a device, between regions or between runs. It is never written again.
#pragma once

#include "tensor/value.h"
#include "vulkan/device/device.h"

namespace sard::vulkan {

class DeviceTensor final : public DeviceData {
 public:
  // `tensor` gives the type and the shape.
  static Value make(Device& device, SharedBuffer buffer, const Tensor& tensor);

  DeviceTensor(Device& device, SharedBuffer buffer, const Tensor& tensor);

  Tensor download() const override;
  std::string_view device() const override { return device_.name(); }

  // Throws unless the tensor is on this very device, which one that was lost is not.
  const SharedBuffer& buffer_on(const Device& device) const;

 private:
  Device& device_;
  SharedBuffer buffer_;
  DType type_;
  Shape shape_;
};

}  // namespace sard::vulkan

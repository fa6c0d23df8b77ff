// A tensor that stays on a device, between regions or between runs. Only a cache is written again.
#pragma once

#include "tensor/value.h"
#include "vulkan/device/device.h"
#include "vulkan/device/span.h"

namespace sard::vulkan {

class DeviceTensor final : public DeviceCache {
 public:
  // `tensor` gives the type and the shape. A cache says at which word of the buffer it begins.
  static Value make(Device& device, SharedBuffer buffer, const Tensor& tensor,
                    std::optional<int64_t> cache_offset = {});
  static const DeviceTensor& of(const Value& value) {
    return *static_cast<const DeviceTensor*>(value.device_data());
  }

  DeviceTensor(Device& device, SharedBuffer buffer, const Tensor& tensor,
               std::optional<int64_t> cache_offset);

  Tensor download() const override;
  std::string_view device() const override { return device_.name(); }
  Value slots(int64_t first, int64_t count) const override;
  void overwrite(const Tensor& tensor) const override;

  bool is_cache() const { return cache_offset_.has_value(); }
  int64_t offset() const { return cache_offset_.value_or(0); }
  // Throws unless the tensor is on this very device, which one that was lost is not.
  const SharedBuffer& buffer_on(const Device& device) const;

 private:
  Device& device_;
  SharedBuffer buffer_;
  DType type_;
  Shape shape_;
  std::optional<int64_t> cache_offset_;
};

}  // namespace sard::vulkan

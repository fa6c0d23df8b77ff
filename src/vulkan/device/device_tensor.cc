#include "vulkan/device/device_tensor.h"

#include "vulkan/device/commands.h"
#include "vulkan/device/formats.h"

namespace sard::vulkan {
namespace {

void copy_now(Device& device, const DeviceBuffer& from, const DeviceBuffer& to, int64_t words) {
  const Place source = {&from};
  const Place destination = {&to};
  Commands commands(device);
  commands.begin(0);
  commands.copy({&source, 0, words}, {&destination, 0, words});
  commands.end();
  commands.run();
}

}  // namespace

Value DeviceTensor::make(Device& device, SharedBuffer buffer, const Tensor& tensor) {
  return Value::on_device(tensor.type(), tensor.shape(),
                          std::make_shared<DeviceTensor>(device, std::move(buffer), tensor));
}

DeviceTensor::DeviceTensor(Device& device, SharedBuffer buffer, const Tensor& tensor)
    : device_(device), buffer_(std::move(buffer)), type_(tensor.type()), shape_(tensor.shape()) {}

Tensor DeviceTensor::download() const {
  device_.require_usable();
  const int64_t words = product(shape_) * element_words(type_);
  const SharedBuffer staging = device_.memory().take(Memory::kDownload, words);
  copy_now(device_, *buffer_, *staging, words);
  return read_words(staging->mapped, type_, shape_);
}

const SharedBuffer& DeviceTensor::buffer_on(const Device& device) const {
  SARD_REQUIRE(&device == &device_, "an input lay on {} when that was lost", device_.name());
  return buffer_;
}

Value upload(const Tensor& tensor, int device_index) {
  SARD_REQUIRE(is_device_type(tensor.type()), ErrorCode::kUnsupported,
               "a GPU cannot hold a tensor of {}; its types are {}", tensor.type(), kDeviceTypes);
  Device& device = Device::open(device_index);
  device.require_usable();
  const SharedBuffer staging = device.memory().take(Memory::kUpload, word_count(tensor));
  SharedBuffer buffer = device.memory().take(Memory::kDevice, word_count(tensor));
  write_words(tensor, staging->mapped);
  copy_now(device, *staging, *buffer, word_count(tensor));
  return DeviceTensor::make(device, std::move(buffer), tensor);
}

}  // namespace sard::vulkan

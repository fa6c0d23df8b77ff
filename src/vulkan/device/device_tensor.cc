#include "vulkan/device/device_tensor.h"

#include "vulkan/device/commands.h"
#include "vulkan/device/formats.h"

namespace sard::vulkan {
namespace {

void copy_now(Device& device, const Place& from, const Place& to, int64_t words) {
  Commands commands(device);
  commands.begin(0);
  commands.copy({&from, 0, words}, {&to, 0, words});
  commands.end();
  commands.run();
}

Value allocate(DType type, const Shape& shape, int device_index,
               std::optional<int64_t> cache_offset) {
  SARD_REQUIRE(is_device_type(type), ErrorCode::kUnsupported,
               "a GPU cannot hold a tensor of {}; its types are {}", type, kDeviceTypes);
  Device& device = Device::open(device_index);
  device.require_usable();
  const Tensor tensor = Tensor::borrow(type, shape, nullptr);
  return DeviceTensor::make(device, device.memory().take(Memory::kDevice, word_count(tensor)),
                            tensor, cache_offset);
}

}  // namespace

Value DeviceTensor::make(Device& device, SharedBuffer buffer, const Tensor& tensor,
                         std::optional<int64_t> cache_offset) {
  return Value::on_device(
      tensor.type(), tensor.shape(),
      std::make_shared<DeviceTensor>(device, std::move(buffer), tensor, cache_offset));
}

DeviceTensor::DeviceTensor(Device& device, SharedBuffer buffer, const Tensor& tensor,
                           std::optional<int64_t> cache_offset)
    : device_(device),
      buffer_(std::move(buffer)),
      type_(tensor.type()),
      shape_(tensor.shape()),
      cache_offset_(cache_offset) {}

Tensor DeviceTensor::download() const {
  device_.require_usable();
  const int64_t words = product(shape_) * element_words(type_);
  const SharedBuffer staging = device_.memory().take(Memory::kDownload, words);
  copy_now(device_, {buffer_.get(), offset()}, {staging.get()}, words);
  return read_words(staging->mapped, type_, shape_);
}

Value DeviceTensor::slots(int64_t first, int64_t count) const {
  Shape shape = shape_;
  shape[0] = count;
  return make(device_, buffer_, Tensor::borrow(type_, shape, nullptr),
              offset() + first * product(shape.from(1)) * element_words(type_));
}

void DeviceTensor::overwrite(const Tensor& tensor) const {
  SARD_REQUIRE(tensor.type() == type_ && tensor.shape() == shape_, ErrorCode::kUnsupported,
               "a cache of {} has become {}", shape_, to_string(tensor));
  device_.require_usable();
  const SharedBuffer staging = device_.memory().take(Memory::kUpload, word_count(tensor));
  write_words(tensor, staging->mapped);
  copy_now(device_, {staging.get()}, {buffer_.get(), offset()}, word_count(tensor));
}

const SharedBuffer& DeviceTensor::buffer_on(const Device& device) const {
  SARD_REQUIRE(&device == &device_, "an input lay on {} when that was lost", device_.name());
  return buffer_;
}

Value upload(const Tensor& tensor, int device) {
  Value value = allocate(tensor.type(), tensor.shape(), device, std::nullopt);
  DeviceTensor::of(value).overwrite(tensor);
  return value;
}

Value make_cache(DType type, const Shape& shape, int device) {
  return allocate(type, shape, device, 0);
}

}  // namespace sard::vulkan

#include "vulkan/device/device.h"

#include <map>

namespace sard::vulkan {

Device& Device::open(int index) {
  static std::mutex mutex;
  // Never destroyed: runs may be in flight at exit.
  static auto& opened = *new std::map<int, std::vector<Device*>>;
  const std::lock_guard lock(mutex);
  std::vector<Device*>& generations = opened[index];
  if (generations.empty() || generations.back()->lost_) generations.push_back(new Device(index));
  return *generations.back();
}

Device::Device(int index)
    : physical_(physical_device(index)),
      name_(fmt::format("vulkan:{}", index)),
      handle_(create()),
      memory_(*this),
      pipelines_(*this) {
  vkGetDeviceQueue(handle_, physical_.queue_family, 0, &queue_);
}

VkDevice Device::create() {
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueFamilyIndex = physical_.queue_family,
                                         .queueCount = 1,
                                         .pQueuePriorities = &priority};
  VkPhysicalDeviceShaderFloat16Int8Features halves = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES,
      .shaderFloat16 = VK_TRUE};
#ifdef SARD_COOPERATIVE_MATRICES
  MatrixFeatures features;
  if (limits().matrices) halves.pNext = &features.matrices;
#endif
  const VkDeviceCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = limits().half_arithmetic ? &halves : nullptr,
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queue,
      .enabledExtensionCount = static_cast<uint32_t>(physical_.extensions.size()),
      .ppEnabledExtensionNames = physical_.extensions.data()};
  VkDevice device = VK_NULL_HANDLE;
  check(vkCreateDevice(physical_.handle, &info, nullptr, &device), "open the device");
  return device;
}

void Device::check(VkResult result, std::string_view action) {
  if (result == VK_SUCCESS) return;
  if (result == VK_ERROR_DEVICE_LOST) lost_ = true;
  const bool lacks_memory = result == VK_ERROR_OUT_OF_HOST_MEMORY ||
                            result == VK_ERROR_OUT_OF_DEVICE_MEMORY ||
                            result == VK_ERROR_TOO_MANY_OBJECTS;
  fail(lacks_memory ? ErrorCode::kOutOfMemory : ErrorCode::kFailed, "{} could not {}: {}", name_,
       action, result_name(result));
}

void Device::require_usable() const {
  SARD_REQUIRE(is_original_process(), "{} cannot be used in a forked process", name_);
  SARD_REQUIRE(!lost_, "{} was lost; load the model again to go on using it", name_);
}

void Device::run(VkCommandBuffer commands, VkFence fence) {
  check(vkResetFences(handle_, 1, &fence), "reset a fence");
  const VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                             .commandBufferCount = 1,
                             .pCommandBuffers = &commands};
  {
    const std::lock_guard lock(queue_mutex_);
    check(vkQueueSubmit(queue_, 1, &info, fence), "start its work");
  }
  const VkResult result = vkWaitForFences(handle_, 1, &fence, VK_TRUE, UINT64_MAX);
  if (result != VK_SUCCESS) lost_ = true;  // Nothing tells when its memory could be used again.
  check(result, "finish its work");
}

}  // namespace sard::vulkan

// The process's Vulkan instance, which is made on first use, and its physical devices.
#pragma once

#include <volk.h>

#include <string>
#include <vector>

#include "vulkan/backend.h"
#include "vulkan/device/limits.h"

namespace sard::vulkan {

struct PhysicalDevice {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  DeviceDescription description;
  VkPhysicalDeviceProperties properties = {};
  VkPhysicalDeviceMemoryProperties memory = {};
  uint32_t queue_family = 0;
  std::vector<const char*> extensions;  // to enable
  Limits limits;
};

// In the order of list_devices.
const PhysicalDevice& physical_device(int index);

// False in a child that was forked after Vulkan was loaded: drivers do not survive that.
bool is_original_process();

std::string result_name(VkResult result);

}  // namespace sard::vulkan

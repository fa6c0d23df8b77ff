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

#ifdef SARD_COOPERATIVE_MATRICES
// What cooperative matrices need, chained from `matrices`. It is never copied.
struct MatrixFeatures {
  VkPhysicalDeviceSubgroupSizeControlFeaturesEXT subgroups = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES_EXT,
      .computeFullSubgroups = VK_TRUE};
  VkPhysicalDeviceVulkanMemoryModelFeaturesKHR memory = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES_KHR, &subgroups, VK_TRUE};
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR matrices = {
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR, &memory, VK_TRUE};
};
#endif

// In the order of list_devices.
const PhysicalDevice& physical_device(int index);

// False in a child that was forked after Vulkan was loaded: drivers do not survive that.
bool is_original_process();

std::string result_name(VkResult result);

}  // namespace sard::vulkan

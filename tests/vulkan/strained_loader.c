// Stands in for libvulkan.so.1, and passes calls on to the one that REAL_LOADER names. It makes the
// device look small, aborts if those limits are broken, and causes the fault that FAULT names.
#define VK_NO_PROTOTYPES
#include <assert.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

enum { kRange = 16384, kAlignment = 256, kGroupsAcross = 3, kGroupsDown = 2 };

static PFN_vkGetInstanceProcAddr find;
static VkInstance instance;
#define REAL(name) ((PFN_##name)find(instance, #name))

static int has_fault(const char* name) { return getenv("FAULT") && !strcmp(getenv("FAULT"), name); }

static void properties(VkPhysicalDevice device, VkPhysicalDeviceProperties2* all) {
  REAL(vkGetPhysicalDeviceProperties2)(device, all);
  VkPhysicalDeviceLimits* limits = &all->properties.limits;
  limits->maxStorageBufferRange = kRange;
  limits->minStorageBufferOffsetAlignment = kAlignment;
  limits->maxComputeWorkGroupCount[0] = kGroupsAcross;
  limits->maxComputeWorkGroupCount[1] = kGroupsDown;
}

// It has no optional feature.
static void features(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* all) {}

static void update(VkDevice device, uint32_t count, const VkWriteDescriptorSet* writes,
                   uint32_t copy_count, const VkCopyDescriptorSet* copies) {
  for (const VkWriteDescriptorSet* write = writes; write < writes + count; write++) {
    for (uint32_t i = 0; i < write->descriptorCount; i++)
      assert(write->pBufferInfo[i].range <= kRange &&
             write->pBufferInfo[i].offset % kAlignment == 0);
  }
  REAL(vkUpdateDescriptorSets)(device, count, writes, copy_count, copies);
}

static void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  assert(x <= kGroupsAcross && y <= kGroupsDown);
  REAL(vkCmdDispatch)(commands, x, y, z);
}

static void barrier(VkCommandBuffer commands, VkPipelineStageFlags from, VkPipelineStageFlags to,
                    VkDependencyFlags flags, uint32_t count, const VkMemoryBarrier* barriers,
                    uint32_t buffer_count, const VkBufferMemoryBarrier* buffers,
                    uint32_t image_count, const VkImageMemoryBarrier* images) {
  if (has_fault("no barriers")) return;
  const PFN_vkCmdPipelineBarrier real = REAL(vkCmdPipelineBarrier);
  real(commands, from, to, flags, count, barriers, buffer_count, buffers, image_count, images);
}

static VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* info,
                         const VkAllocationCallbacks* callbacks, VkDeviceMemory* memory) {
  if (has_fault("no memory")) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  return REAL(vkAllocateMemory)(device, info, callbacks, memory);
}

static VkResult await(VkDevice device, uint32_t count, const VkFence* fences, VkBool32 all,
                      uint64_t timeout) {
  const VkResult result = REAL(vkWaitForFences)(device, count, fences, all, timeout);
  return has_fault("lost") ? VK_ERROR_DEVICE_LOST : result;
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance given, const char* name) {
  if (!find) find = dlsym(dlopen(getenv("REAL_LOADER"), RTLD_NOW), "vkGetInstanceProcAddr");
  if (given) instance = given;
#define REPLACE(original, function) \
  if (!strcmp(name, #original)) return (PFN_vkVoidFunction)function
  REPLACE(vkGetPhysicalDeviceProperties2, properties);
  REPLACE(vkGetPhysicalDeviceFeatures2, features);
  REPLACE(vkUpdateDescriptorSets, update);
  REPLACE(vkCmdDispatch, dispatch);
  REPLACE(vkCmdPipelineBarrier, barrier);
  REPLACE(vkAllocateMemory, allocate);
  REPLACE(vkWaitForFences, await);
  return find(given, name);
}

// An open device. All sessions share it, and it lasts as long as the process.
#pragma once

#include <atomic>
#include <mutex>

#include "vulkan/device/instance.h"
#include "vulkan/device/memory.h"
#include "vulkan/device/pipelines.h"

namespace sard::vulkan {

class Device {
 public:
  // A device that was lost is opened anew; what was made on the old one stays unusable.
  static Device& open(int index);

  VkDevice handle() const { return handle_; }
  const PhysicalDevice& physical() const { return physical_; }
  const Limits& limits() const { return physical_.limits; }
  const std::string& name() const { return name_; }
  MemoryPool& memory() { return memory_; }
  Pipelines& pipelines() { return pipelines_; }

  // Throws unless the result is a success. `action` completes "could not ...".
  void check(VkResult result, std::string_view action);
  void require_usable() const;

  // Submits the commands, and waits for them.
  void run(VkCommandBuffer commands, VkFence fence);

 private:
  explicit Device(int index);
  VkDevice create();

  const PhysicalDevice& physical_;
  std::string name_;
  std::atomic<bool> lost_ = false;
  VkDevice handle_;
  VkQueue queue_ = VK_NULL_HANDLE;
  std::mutex queue_mutex_;
  MemoryPool memory_;
  Pipelines pipelines_;
};

}  // namespace sard::vulkan

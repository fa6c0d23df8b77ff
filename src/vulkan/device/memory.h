// Buffers that a device can reach.
#pragma once

#include <volk.h>

#include <list>
#include <memory>
#include <mutex>

#include "base/memory.h"

namespace sard::vulkan {

class Device;

enum class Memory { kDevice, kUpload, kDownload };  // The host can reach the last two.

struct DeviceBuffer {
  Memory kind = Memory::kDevice;
  int64_t words = 0;
  uint64_t serial = 0;  // Unlike a handle, it is never given out again.
  VkBuffer handle = VK_NULL_HANDLE;
  VkDeviceMemory memory = VK_NULL_HANDLE;
  uint32_t* mapped = nullptr;
};

using SharedBuffer = std::shared_ptr<const DeviceBuffer>;

// Drivers allocate slowly, so released buffers are kept for a while.
class MemoryPool {
 public:
  explicit MemoryPool(Device& device) : device_(device) {}

  // At least this large, and charged to the current budget.
  SharedBuffer take(Memory kind, int64_t words);

 private:
  DeviceBuffer find_or_allocate(Memory kind, int64_t words);
  VkResult allocate(DeviceBuffer& buffer);
  void give_back(const DeviceBuffer& buffer);
  void keep_idle_below(int64_t words);
  void destroy(const DeviceBuffer& buffer);

  Device& device_;
  std::mutex mutex_;
  std::list<DeviceBuffer> idle_;  // the latest first
  int64_t idle_words_ = 0;
  uint32_t allocations_ = 0;
  uint64_t serials_ = 0;
};

}  // namespace sard::vulkan

#include "vulkan/device/memory.h"

#include <bit>

#include "vulkan/device/device.h"

namespace sard::vulkan {
namespace {

constexpr int64_t kMostIdleWords = (int64_t{256} << 20) / kWordBytes;
constexpr size_t kMostIdleBuffers = 256;

// Coarse sizes let a tensor that grows token by token find a buffer to use again.
int64_t size_class(int64_t words) {
  const auto eighth = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(words)) / 8);
  return round_up(std::max<int64_t>(words, 1), std::clamp<int64_t>(eighth, 1 << 10, 1 << 18));
}

// Types are listed by the driver's preference.
uint32_t memory_type(const VkPhysicalDeviceMemoryProperties& memory, uint32_t allowed,
                     Memory kind) {
  constexpr VkMemoryPropertyFlags kMapped =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  const VkMemoryPropertyFlags required = kind == Memory::kDevice ? 0 : kMapped;
  VkMemoryPropertyFlags preferred = required;
  if (kind == Memory::kDevice) preferred |= VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  if (kind == Memory::kDownload) preferred |= VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  for (const VkMemoryPropertyFlags flags : {preferred, required}) {
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      if ((allowed >> type & 1U) != 0 && (memory.memoryTypes[type].propertyFlags & flags) == flags)
        return type;
    }
  }
  return 0;  // The standard promises a type that has what is required.
}

}  // namespace

SharedBuffer MemoryPool::take(Memory kind, int64_t words) {
  const int64_t most = device_.limits().allocation_words;
  SARD_REQUIRE(words <= most, ErrorCode::kOutOfMemory,
               "out of device memory: {} bytes are needed at once, but {} gives at most {}",
               checked_mul(words, kWordBytes), device_.name(), most * kWordBytes);
  words = std::min(size_class(words), most);
  MemoryBudget* current = MemoryBudget::current();
  const auto budget = current != nullptr ? current->shared_from_this() : nullptr;
  if (budget) budget->charge(words * kWordBytes);
  const std::shared_ptr<DeviceBuffer> buffer(new DeviceBuffer, [=, this](DeviceBuffer* released) {
    if (budget) budget->refund(words * kWordBytes);
    if (released->handle != VK_NULL_HANDLE && is_original_process()) give_back(*released);
    delete released;
  });
  *buffer = find_or_allocate(kind, words);
  return buffer;
}

DeviceBuffer MemoryPool::find_or_allocate(Memory kind, int64_t words) {
  const std::lock_guard lock(mutex_);
  const auto match = std::ranges::find_if(
      idle_, [&](const DeviceBuffer& idle) { return idle.kind == kind && idle.words == words; });
  if (match != idle_.end()) {
    const DeviceBuffer buffer = *match;
    idle_.erase(match);
    idle_words_ -= words;
    return buffer;
  }
  DeviceBuffer buffer = {kind, words, ++serials_};
  VkResult result = allocate(buffer);
  if (result != VK_SUCCESS && !idle_.empty()) {
    keep_idle_below(0);
    result = allocate(buffer);
  }
  device_.check(result, fmt::format("allocate {} bytes", words * kWordBytes));
  return buffer;
}

VkResult MemoryPool::allocate(DeviceBuffer& buffer) {
  if (allocations_ >= device_.physical().properties.limits.maxMemoryAllocationCount)
    return VK_ERROR_TOO_MANY_OBJECTS;
  VkDevice device = device_.handle();
  const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                   .size = static_cast<VkDeviceSize>(buffer.words * kWordBytes),
                                   .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                            VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                            VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  VkResult result = vkCreateBuffer(device, &info, nullptr, &buffer.handle);
  if (result != VK_SUCCESS) return result;
  ++allocations_;
  VkMemoryRequirements needs = {};
  vkGetBufferMemoryRequirements(device, buffer.handle, &needs);
  const VkMemoryAllocateInfo request = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
      .allocationSize = needs.size,
      .memoryTypeIndex = memory_type(device_.physical().memory, needs.memoryTypeBits, buffer.kind)};
  result = vkAllocateMemory(device, &request, nullptr, &buffer.memory);
  if (result != VK_SUCCESS) buffer.memory = VK_NULL_HANDLE;
  if (result == VK_SUCCESS) result = vkBindBufferMemory(device, buffer.handle, buffer.memory, 0);
  if (result == VK_SUCCESS && buffer.kind != Memory::kDevice) {
    void* mapped = nullptr;
    result = vkMapMemory(device, buffer.memory, 0, VK_WHOLE_SIZE, 0, &mapped);
    buffer.mapped = static_cast<uint32_t*>(mapped);
  }
  if (result != VK_SUCCESS) destroy(buffer);
  return result;
}

void MemoryPool::give_back(const DeviceBuffer& buffer) {
  const std::lock_guard lock(mutex_);
  if (buffer.words > kMostIdleWords) return destroy(buffer);
  idle_.push_front(buffer);
  idle_words_ += buffer.words;
  keep_idle_below(kMostIdleWords);
}

void MemoryPool::keep_idle_below(int64_t words) {
  while (idle_words_ > words || idle_.size() > kMostIdleBuffers) {
    destroy(idle_.back());
    idle_words_ -= idle_.back().words;
    idle_.pop_back();
  }
}

void MemoryPool::destroy(const DeviceBuffer& buffer) {
  vkDestroyBuffer(device_.handle(), buffer.handle, nullptr);
  vkFreeMemory(device_.handle(), buffer.memory, nullptr);
  --allocations_;
}

}  // namespace sard::vulkan

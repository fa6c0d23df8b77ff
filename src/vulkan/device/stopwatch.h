// Times each command of a command buffer on the device, for those who tune shaders.
#pragma once

#include <volk.h>

#include <string>
#include <vector>

namespace sard::vulkan {

class Device;

class Stopwatch {
 public:
  // True if SARD_VULKAN_TRACE asks for it, and the device has a clock.
  static bool is_wanted(const Device& device);

  Stopwatch(Device& device, VkCommandBuffer commands, size_t most_laps);
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch();

  // Ends the lap of the command that was recorded last.
  void lap(VkCommandBuffer commands, std::string label);
  // After a run, writes a line for each lap to the standard error stream.
  void report() const;

 private:
  void read_clock(VkCommandBuffer commands);

  Device& device_;
  VkQueryPool pool_ = VK_NULL_HANDLE;
  std::vector<std::string> labels_;
};

}  // namespace sard::vulkan

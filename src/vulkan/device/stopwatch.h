// Times each command of a command buffer on the device, for a trace or for a trial.
#pragma once

#include <volk.h>

#include <string>
#include <vector>

#include "vulkan/tuning.h"

namespace sard::vulkan {

class Device;

class Stopwatch {
 public:
  // True if a trial or SARD_VULKAN_TRACE asks for it, and the device has a clock.
  static bool is_wanted(const Device& device, const Tuning::Trial* trial);

  Stopwatch(Device& device, VkCommandBuffer commands, size_t most_laps, Tuning::Trial* trial);
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch();

  // Ends the lap of the command that was recorded last.
  void lap(VkCommandBuffer commands, std::string label, Choice choice = {});
  // After a run, adds each lap to the trial, or else writes it to the standard error stream.
  void report() const;

 private:
  void read_clock(VkCommandBuffer commands);

  Device& device_;
  VkQueryPool pool_ = VK_NULL_HANDLE;
  Tuning::Trial* trial_;
  std::vector<std::pair<std::string, Choice>> labels_;
};

}  // namespace sard::vulkan

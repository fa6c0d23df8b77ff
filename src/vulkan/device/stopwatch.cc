#include "vulkan/device/stopwatch.h"

#include "vulkan/device/device.h"
#include "vulkan/environment.h"

namespace sard::vulkan {

bool Stopwatch::is_wanted(const Device& device, const Tuning::Trial* trial) {
  return (trial != nullptr || is_switched_on("SARD_VULKAN_TRACE")) &&
         device.physical().properties.limits.timestampComputeAndGraphics != VK_FALSE;
}

Stopwatch::Stopwatch(Device& device, VkCommandBuffer commands, size_t most_laps,
                     Tuning::Trial* trial)
    : device_(device), trial_(trial) {
  const VkQueryPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                      .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                      .queryCount = static_cast<uint32_t>(most_laps + 1)};
  device.check(vkCreateQueryPool(device.handle(), &info, nullptr, &pool_), "make a stopwatch");
  vkCmdResetQueryPool(commands, pool_, 0, info.queryCount);
  read_clock(commands);
}

Stopwatch::~Stopwatch() {
  if (is_original_process()) vkDestroyQueryPool(device_.handle(), pool_, nullptr);
}

void Stopwatch::read_clock(VkCommandBuffer commands) {
  vkCmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, pool_,
                      static_cast<uint32_t>(labels_.size()));
}

void Stopwatch::lap(VkCommandBuffer commands, std::string label, Choice choice) {
  labels_.emplace_back(std::move(label), std::move(choice));
  read_clock(commands);
}

void Stopwatch::report() const {
  std::vector<uint64_t> ticks(labels_.size() + 1);
  device_.check(
      vkGetQueryPoolResults(device_.handle(), pool_, 0, static_cast<uint32_t>(ticks.size()),
                            std::span(ticks).size_bytes(), ticks.data(), sizeof ticks[0],
                            VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
      "read a stopwatch");
  const double tick = device_.physical().properties.limits.timestampPeriod;
  for (size_t index = 0; index < labels_.size(); ++index) {
    const auto& [label, choice] = labels_[index];
    const double lap = static_cast<double>(ticks[index + 1] - ticks[index]) * tick;
    if (trial_ == nullptr) {
      fmt::print(stderr, "{:9.1f} us  {}\n", lap / 1e3, label);
    } else if (!choice.work.empty()) {
      trial_->nanoseconds[choice] += lap;
    }
  }
}

}  // namespace sard::vulkan

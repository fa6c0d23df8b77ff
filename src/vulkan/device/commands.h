// Commands that are recorded once and run many times. They place their own barriers, and are cut
// into submissions short enough for a driver's watchdog.
#pragma once

#include <volk.h>

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "vulkan/device/limits.h"
#include "vulkan/device/span.h"
#include "vulkan/device/stopwatch.h"

namespace sard::vulkan {

class Device;

struct Dispatch {
  VkPipeline pipeline = VK_NULL_HANDLE;
  std::array<Span, kMaxBindings> bindings;
  int written = 1;  // the number of bindings, from the first on, that the shader writes
  std::array<uint32_t, kMaxParameters> parameters = {};
  int64_t groups = 0;
  double work = 0;  // about its multiply-adds
  // Only for a stopwatch.
  std::string label;
  Choice choice;
};

class Commands {
 public:
  explicit Commands(Device& device);
  Commands(const Commands&) = delete;
  Commands& operator=(const Commands&) = delete;
  ~Commands();

  // Forgets what was recorded before.
  void begin(size_t dispatch_count);
  // Times the copies and dispatches that follow, of which there may be this many.
  void start_stopwatch(size_t count, Tuning::Trial* trial) {
    stopwatch_.emplace(device_, commands_, count, trial);
  }
  void copy(Span from, Span to);
  // `filler` is bound wherever the dispatch has an empty span.
  void dispatch(const Dispatch& dispatch, Span filler);
  void end();

  // Stops between submissions at the run's limits.
  void run();
  int64_t submission_count() const { return static_cast<int64_t>(submission_count_); }
  int64_t barrier_count() const { return barrier_count_; }

 private:
  struct Access {
    VkBuffer buffer;
    int64_t begin;
    int64_t end;
    bool writes;
  };

  static Access access(Span span, bool writes);
  void wait_if_needed(std::span<const Access> accesses);
  void barrier(VkPipelineStageFlags stages, VkAccessFlags accesses);
  void begin_submission();
  void reserve_sets(size_t count);
  void release();

  Device& device_;
  VkCommandPool pool_ = VK_NULL_HANDLE;
  std::vector<VkCommandBuffer> buffers_;
  size_t submission_count_ = 0;
  VkCommandBuffer commands_ = VK_NULL_HANDLE;  // the one that is being recorded
  double work_ = 0;                            // in that one
  VkFence fence_ = VK_NULL_HANDLE;
  VkDescriptorPool set_pool_ = VK_NULL_HANDLE;
  std::vector<VkDescriptorSet> sets_;
  size_t next_set_ = 0;
  VkPipeline bound_ = VK_NULL_HANDLE;
  std::vector<Access> in_flight_;  // since the last barrier
  int64_t barrier_count_ = 0;
  std::optional<Stopwatch> stopwatch_;
};

}  // namespace sard::vulkan

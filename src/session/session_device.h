// A session's dealings with the device that it was loaded for.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "cache/folder.h"
#include "kernels/precision.h"
#include "passes/framework/pass.h"
#include "runtime/binding.h"
#include "vulkan/backend.h"

namespace sard {

// The number of a Vulkan device, or nothing for the CPU.
using DeviceId = std::optional<int>;

// Takes "cpu", "vulkan" or "vulkan:N". Throws, with the reason, unless that device can be used.
DeviceId find_device(std::string_view name);
std::string device_name(DeviceId device);

// A tensor that lies there already is shared.
Value copy_to_device(const Value& tensor, DeviceId device);

class SessionDevice {
 public:
  // Without a tuning, a GPU gets the one that the cache holds, if there is any.
  SessionDevice(DeviceId device, std::shared_ptr<const vulkan::Tuning> tuning,
                const cache::Settings& cache);

  // Runs the second-stage passes that suit the device.
  void lower(Graph& graph, PassContext& context, std::vector<std::string> disabled) const;
  // Gives the device its share of a graph that is ready to be compiled.
  void place(Graph& graph, Precision precision);

  bool is_gpu() const { return device_.has_value(); }
  const std::string& name() const { return name_; }
  const std::vector<vulkan::NodePlacement>& placement() const { return offload_.placement; }
  const vulkan::Counters& counters() const { return counters_; }

  bool takes_device_input(size_t input) const {
    return has_regions() && offload_.takes_device_input[input];
  }
  // An input that lies on some device, where the program can read it.
  Value admit(size_t input, const Value& tensor) const;
  bool has_regions() const { return offload_.has_regions; }
  // Says of each output whether the regions leave it on the device. A program that has regions
  // takes this after the model's inputs.
  static Tensor output_mask(std::span<const BoundOutput> outputs, size_t output_count);
  // Uploads the results that are wanted on the device but lie on the CPU.
  void upload_results(std::span<const BoundOutput> outputs, std::span<Value> results) const;

 private:
  DeviceId device_;
  std::string name_;
  std::shared_ptr<const vulkan::Tuning> tuning_;
  vulkan::Offload offload_;
  mutable vulkan::Counters counters_;
};

}  // namespace sard

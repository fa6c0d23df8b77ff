// The GPU back end, as a session sees it. docs/gpu.md describes how it works.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"
#include "vulkan/tuning.h"

namespace sard::vulkan {

struct DeviceDescription {
  std::string name;
  std::string kind;  // "discrete", "integrated", "virtual", "software" or "other"
  int64_t memory_bytes = 0;
  std::string problem;  // why it cannot be used; empty if it can
  std::string model;    // tells this kind of device and its driver from others
};

struct DeviceList {
  std::vector<DeviceDescription> devices;  // the most capable kinds first
  std::string problem;                     // why there are none
};

DeviceList list_devices();

// The number of a usable device: the one asked for, or else the first. Throws kUnsupported, with
// the reason, if there is none.
int choose_device(std::optional<int> wanted);

TransferCosts measure_transfers(int device);

// Whether devices hold tensors of this type.
bool is_device_type(DType type);
Value upload(const Tensor& tensor, int device);

// A KV cache. Unlike other tensors on a device it is written: a node that appends to it returns it
// as its present. So it serves one run at a time.
class DeviceCache : public DeviceData {
 public:
  // Some slots of the first axis, in the same memory. A slot's size must be a multiple of 256.
  virtual Value slots(int64_t first, int64_t count) const = 0;
  virtual void overwrite(const Tensor& tensor) const = 0;
};

// Its elements are undefined, and its device_data() is a DeviceCache.
Value make_cache(DType type, const Shape& shape, int device);

struct NodePlacement {
  std::string node;
  std::string op;
  bool on_device = false;
  std::string reason;
};

// What a session's regions have done so far. A transfer is one tensor.
struct Counters {
  std::atomic<int64_t> uploads = 0;
  std::atomic<int64_t> uploaded_bytes = 0;
  std::atomic<int64_t> downloads = 0;
  std::atomic<int64_t> downloaded_bytes = 0;
  std::atomic<int64_t> weight_bytes = 0;
  std::atomic<int64_t> submissions = 0;
  std::atomic<int64_t> recordings = 0;
  std::atomic<int64_t> dispatches = 0;
  std::atomic<int64_t> barriers = 0;
  std::atomic<int64_t> cpu_fallbacks = 0;  // runs of a region whose shapes the device cannot take
};

// The part of a model that has gone to a device.
struct Offload {
  std::vector<NodePlacement> placement;
  // With regions, the graph has gained a last input: a bool for each of its outputs, which says
  // whether a region should leave that on the device.
  bool has_regions = false;
  // For each of the graph's own inputs, whether it may be given as a tensor on the device.
  std::vector<bool> takes_device_input;
};

// The second-stage passes whose operators have GPU kernels. A GPU session runs no others.
std::span<const std::string_view> lowering_passes();

// Replaces each region of an analysed graph by one node that runs it on the device. The tuning
// and the counters must outlive those nodes.
Offload offload(Graph& graph, int device, bool uses_halves, const Tuning& tuning,
                Counters& counters);

}  // namespace sard::vulkan

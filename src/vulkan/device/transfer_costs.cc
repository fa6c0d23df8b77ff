// Times values on their way to a device and back, as a region moves them.
#include "base/os/os.h"
#include "vulkan/device/commands.h"
#include "vulkan/device/device.h"

namespace sard::vulkan {
namespace {

double round_trip(Device& device, int64_t words) {
  const Array<uint32_t> values(words, 1);
  const std::array buffers = {device.memory().take(Memory::kUpload, words),
                              device.memory().take(Memory::kDevice, words),
                              device.memory().take(Memory::kDownload, words)};
  const std::array places = {Place{buffers[0].get()}, Place{buffers[1].get()},
                             Place{buffers[2].get()}};
  Commands commands(device);
  commands.begin(0);
  commands.copy({&places[0], 0, words}, {&places[1], 0, words});
  commands.copy({&places[1], 0, words}, {&places[2], 0, words});
  commands.end();
  std::array<int64_t, 15> times = {};
  for (int64_t& time : times) {
    const int64_t began = os::monotonic_time();
    std::ranges::copy(values, buffers[0]->mapped);
    commands.run();
    std::copy_n(buffers[2]->mapped, words, values.data());
    time = os::monotonic_time() - began;
  }
  std::ranges::sort(times);
  return static_cast<double>(times[times.size() / 2]);
}

}  // namespace

TransferCosts measure_transfers(int device_index) {
  constexpr int64_t kWords = 1 << 20;
  Device& device = Device::open(device_index);
  device.require_usable();
  const double launch = round_trip(device, 4);
  return {launch, std::max(round_trip(device, kWords) - launch, 0.0) / (2 * kWords * kWordBytes)};
}

}  // namespace sard::vulkan

// The choices that are the same whether or not the build has Vulkan.
#include "vulkan/backend.h"

namespace sard::vulkan {

int choose_device(std::optional<int> wanted) {
  const DeviceList list = list_devices();
  std::string reasons = list.problem;
  for (int index = 0; index < std::ssize(list.devices); ++index) {
    if (wanted && index != *wanted) continue;
    const DeviceDescription& device = list.devices[index];
    if (device.problem.empty()) return index;
    reasons += fmt::format("{}vulkan:{}, {}, {}", reasons.empty() ? "" : "; ", index, device.name,
                           device.problem);
  }
  if (reasons.empty()) {
    reasons = fmt::format("vulkan:{} does not exist; the last is vulkan:{}", wanted.value_or(0),
                          list.devices.size() - 1);
  }
  fail(ErrorCode::kUnsupported, "no Vulkan device can be used: {}", reasons);
}

std::span<const std::string_view> lowering_passes() {
  static constexpr std::string_view kNames[] = {
      "sparse_features", "fuse_softmax",     "fuse_activations", "fuse_normalizations",
      "lower_products",  "bypass_reshapes",  "merge_transposes", "bypass_transposes",
      "fuse_attention",  "choose_layouts",   "fuse_epilogues",   "fuse_elementwise",
      "bypass_products", "group_heads",      "merge_duplicates", "lower_low_bit",
      "fold_constants",  "keep_half_caches", "slice_early"};
  return kNames;
}

}  // namespace sard::vulkan

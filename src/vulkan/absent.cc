// Stands in for the back end in a build without Vulkan, where choose_device refuses every device.
#include "vulkan/backend.h"

namespace sard::vulkan {

constexpr std::string_view kAbsence = "Sard was built without its Vulkan back end";

DeviceList list_devices() { return {.problem = std::string(kAbsence)}; }

TransferCosts measure_transfers(int /*device*/) { fail(ErrorCode::kUnsupported, "{}", kAbsence); }

bool is_device_type(DType /*type*/) { return false; }

Value upload(const Tensor& /*tensor*/, int /*device*/) {
  fail(ErrorCode::kUnsupported, "{}", kAbsence);
}

Value make_cache(DType /*type*/, const Shape& /*shape*/, int /*device*/) {
  fail(ErrorCode::kUnsupported, "{}", kAbsence);
}

Offload offload(Graph& /*graph*/, int /*device*/, bool /*uses_halves*/, const Tuning& /*tuning*/,
                Counters& /*counters*/) {
  fail(ErrorCode::kUnsupported, "{}", kAbsence);
}

}  // namespace sard::vulkan

// Operators that move nothing.
#include "vulkan/encoding/kernel.h"

namespace sard::vulkan::views_kernel {

std::vector<KernelDef> definitions() {
  const auto row = [](std::string_view name, std::string_view attributes) -> KernelDef {
    return {.name = name, .attributes = attributes, .inputs = 2, .types = kDeviceTypes};
  };
  return {row("Identity", ""), row("Reshape", "shape allowzero"), row("Flatten", "axis"),
          row("Squeeze", "axes"), row("Unsqueeze", "axes")};
}

}  // namespace sard::vulkan::views_kernel

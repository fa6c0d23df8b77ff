// Weighs what nodes would gain on a GPU against the transfers that they would need.
#pragma once

#include "vulkan/regions/placement.h"

namespace sard::vulkan {

// Given every node that the device could run, sends back to the CPU those that are better off
// there.
void keep_what_pays(const Graph& graph, Placement& placement, const TransferCosts& transfers);

}  // namespace sard::vulkan

// The node that stands for a region in the graph that the CPU runs.
#pragma once

#include "ir/graph.h"
#include "vulkan/regions/region_program.h"

namespace sard::vulkan {

// Its inputs are to be the program's, and then the bools that say which of the graph's outputs stay
// on the device.
Node region_node(RegionProgram program, Device& device, Counters& counters);

}  // namespace sard::vulkan

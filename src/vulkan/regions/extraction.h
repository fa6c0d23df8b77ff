// Makes the program of each region, and lists the values that cross its border.
#pragma once

#include "vulkan/regions/placement.h"
#include "vulkan/regions/region_program.h"

namespace sard::vulkan {

struct ExtractedRegion {
  RegionProgram program;
  std::vector<NodeId> owned;  // the nodes that leave the graph
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
};

// In the order of their stages. The graph only gains values: a twin for each that stays on the
// device from one region to another. The kernels move out of the placement.
std::vector<ExtractedRegion> extract_regions(Graph& graph, Placement& placement,
                                             WeightUploader& uploader, const Target& target);

}  // namespace sard::vulkan

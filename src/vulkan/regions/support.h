// Whether a device can run a node.
#pragma once

#include "ir/graph.h"
#include "vulkan/encoding/kernel.h"

namespace sard::vulkan {

struct Support {
  std::unique_ptr<Kernel> kernel;  // null for a view
  uint32_t host_inputs = 0;

  bool host_reads(size_t input) const { return input < 32 && (host_inputs >> input & 1U) != 0; }
};

// Throws Unfit if it cannot. Where the shapes are fixed, that includes their sizes.
Support find_support(const Graph& graph, const Node& node, const Target& target);

}  // namespace sard::vulkan

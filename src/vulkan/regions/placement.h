// Decides where each node of the main graph runs.
#pragma once

#include "vulkan/regions/support.h"

namespace sard::vulkan {

enum class Role {
  kCpu,
  kShapes,  // follows from shapes and constants, so each region that needs it works it out itself
  kDevice,
};

struct Assignment {
  Role role = Role::kCpu;
  std::string reason;
  Support support;
  // Even stages run on the CPU. Each odd one is a region.
  int stage = 0;
};

struct Placement {
  std::vector<NodeId> order;
  std::vector<Assignment> nodes;  // by id

  // A graph's input counts as the CPU's.
  Role role_of(const GraphValue& value) const {
    return value.producer == kNoNode ? Role::kCpu : nodes[value.producer].role;
  }
  bool device_reads(Use use) const {
    return nodes[use.node].role == Role::kDevice && !nodes[use.node].support.host_reads(use.input);
  }
  // Shape arithmetic reads no elements but its own.
  bool host_reads(Use use) const {
    return nodes[use.node].role != Role::kShapes && !device_reads(use);
  }
};

Placement place_nodes(const Graph& graph, const Target& target);

}  // namespace sard::vulkan

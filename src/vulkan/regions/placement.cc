#include "vulkan/regions/placement.h"

#include "registry/signature.h"
#include "vulkan/environment.h"
#include "vulkan/regions/costs.h"

namespace sard::vulkan {
namespace {

bool follows_from_shapes(const Graph& graph, const Placement& placement, const Node& node) {
  const uint32_t traits = node.signature->definition.traits;
  const auto is_tensor = [&](ValueId id) {
    return id == kAbsent || graph.value(id).info.type.is_tensor();
  };
  if ((traits & (kImpure | kKeepUnfolded | kDynamicOutputs)) != 0 || !node.subgraphs.empty() ||
      !std::ranges::all_of(node.inputs, is_tensor) ||
      !std::ranges::all_of(node.outputs, is_tensor)) {
    return false;
  }
  return (traits & kReadsShapesOnly) != 0 || std::ranges::all_of(node.inputs, [&](ValueId id) {
           return id == kAbsent || graph.constant(id) != nullptr ||
                  placement.role_of(graph.value(id)) == Role::kShapes;
         });
}

// Each node takes the first stage that its inputs allow, which gives the fewest regions.
void assign_stages(const Graph& graph, Placement& placement) {
  for (const NodeId id : placement.order) {
    Assignment& own = placement.nodes[id];
    const std::vector<ValueId>& inputs = graph.node(id).inputs;
    for (int32_t index = 0; index < std::ssize(inputs); ++index) {
      if (inputs[index] == kAbsent || graph.value(inputs[index]).producer == kNoNode) continue;
      const Assignment& source = placement.nodes[graph.value(inputs[index]).producer];
      const bool is_downloaded = source.role == Role::kDevice && placement.host_reads({id, index});
      own.stage = std::max(own.stage, source.stage + (is_downloaded ? 1 : 0));
    }
    if (own.role == Role::kCpu) own.stage += own.stage % 2;
    if (own.role == Role::kDevice) own.stage |= 1;
  }
}

}  // namespace

Placement place_nodes(const Graph& graph, const Target& target) {
  Placement placement = {graph.sorted_nodes(), std::vector<Assignment>(graph.node_count())};
  for (const NodeId id : placement.order) {
    const Node& node = graph.node(id);
    try {
      placement.nodes[id] = follows_from_shapes(graph, placement, node)
                                ? Assignment{Role::kShapes, "it is shape arithmetic"}
                                : Assignment{Role::kDevice, "SARD_VULKAN_FORCE is set",
                                             find_support(graph, node, target)};
    } catch (const Unfit& unfit) {
      placement.nodes[id].reason = unfit.reason;
    }
  }
  if (!is_switched_on("SARD_VULKAN_FORCE")) keep_what_pays(graph, placement, target.tuning->costs);
  assign_stages(graph, placement);
  return placement;
}

}  // namespace sard::vulkan

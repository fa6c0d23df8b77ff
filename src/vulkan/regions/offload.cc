// Places a graph's nodes, and puts one node in the place of each region.
#include <set>

#include "passes/framework/rewrite.h"
#include "vulkan/regions/extraction.h"
#include "vulkan/regions/region.h"

namespace sard::vulkan {
namespace {

// Returns the values whose elements the regions read on the host.
std::set<ValueId> replace_regions(Graph& graph, std::vector<ExtractedRegion> regions,
                                  Device& device, Counters& counters) {
  const ValueId output_mask = graph.add_value();
  graph.value(output_mask).info = {{DType::kBool}, Dims{std::ssize(graph.outputs())}};
  graph.inputs().push_back(output_mask);
  std::set<ValueId> read_on_host;
  for (ExtractedRegion& region : regions) {
    for (size_t index = 0; index < region.inputs.size(); ++index) {
      if (region.program.slots[region.program.inputs[index]].is_on_host)
        read_on_host.insert(region.inputs[index]);
    }
    for (const NodeId id : region.owned) graph.remove_node(id);
    Node node = region_node(std::move(region.program), device, counters);
    node.name = fmt::format("region {}", &region - regions.data());
    node.inputs = std::move(region.inputs);
    node.inputs.push_back(output_mask);
    node.outputs = std::move(region.outputs);
    graph.add_node(std::move(node));
  }
  remove_unused(graph);
  return read_on_host;
}

}  // namespace

Offload offload(Graph& graph, int device_index, bool uses_halves, const Tuning& tuning,
                Counters& counters) {
  Device& device = Device::open(device_index);
  device.require_usable();
  remove_unused(graph);
  const Target target = {device.limits(), uses_halves, &tuning};
  Placement placement = place_nodes(graph, target);
  Offload result = {.takes_device_input = std::vector<bool>(graph.inputs().size())};
  for (const NodeId id : placement.order) {
    const Node& node = graph.node(id);
    const Assignment& assignment = placement.nodes[id];
    result.placement.push_back(
        {node.name, node.op_type, assignment.role == Role::kDevice, assignment.reason});
    result.has_regions |= assignment.role == Role::kDevice;
  }
  if (!result.has_regions) return result;

  WeightUploader uploader(device, counters);
  std::vector<ExtractedRegion> regions = extract_regions(graph, placement, uploader, target);
  uploader.flush();
  const NodeId first_region = graph.node_count();
  const std::set<ValueId> read_on_host =
      replace_regions(graph, std::move(regions), device, counters);
  for (size_t index = 0; index < result.takes_device_input.size(); ++index) {
    const GraphValue& input = graph.value(graph.inputs()[index]);
    result.takes_device_input[index] =
        input.output_uses == 0 && !read_on_host.contains(graph.inputs()[index]) &&
        std::ranges::all_of(input.uses, [&](Use use) { return use.node >= first_region; });
  }
  return result;
}

}  // namespace sard::vulkan

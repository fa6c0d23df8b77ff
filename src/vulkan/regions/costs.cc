#include "vulkan/regions/costs.h"

#include <unordered_set>

#include "vulkan/regions/min_cut.h"

namespace sard::vulkan {
namespace {

// Round figures for a desktop, in nanoseconds. Only their proportions matter.
constexpr double kPerByte = 0.1;          // through the CPU's memory
constexpr double kPerMultiplyAdd = 0.04;  // on the CPU
constexpr double kLaunchesPerRegion = 5;  // that its gain must exceed
constexpr double kLongest = 1e12;         // keeps sums of times from overflowing
constexpr int64_t kGuessedLength = 32;

Shape guessed_shape(const GraphValue& value) {
  if (!value.info.shape) return {kGuessedLength, kGuessedLength, kGuessedLength};
  Shape shape;
  for (const Dim dim : *value.info.shape)
    shape.push_back(dim.known() ? dim.value() : kGuessedLength);
  return shape;
}

double guessed_size(const GraphValue& value) {
  double size = 1;
  for (const int64_t length : guessed_shape(value)) size *= static_cast<double>(length);
  return size;
}

double moving_time(const GraphValue& value, double per_byte = kPerByte) {
  const auto width = static_cast<double>(element_size(value.info.type.element));
  return std::min(kLongest, guessed_size(value) * width * per_byte);
}

class Costs {
 public:
  Costs(const Graph& graph, Placement& placement, const TransferCosts& transfers)
      : graph_(graph),
        placement_(placement),
        transfers_(transfers),
        vertices_(graph.node_count()) {}

  // Finds the division with the least time in arithmetic and transfers together.
  void cut() {
    for (const NodeId id : placement_.order) {
      if (!is_on_device(id)) continue;
      vertices_[id] = cut_.add_vertex();
      cut_.add_gain(vertices_[id], static_cast<int64_t>(product_time(id) + memory_time(id)));
    }
    for (ValueId id = 0; id < graph_.value_count(); ++id) {
      if (is_transferable(id)) add_transfers(graph_.value(id));
    }
    const std::vector<bool> inside = cut_.solve();
    for (const NodeId id : placement_.order) {
      if (is_on_device(id) && !inside[vertices_[id]])
        placement_.nodes[id] = {Role::kCpu, "it is too small to pay for its transfers"};
    }
  }

  // A connected group stays only if its products outweigh the journey.
  void judge_groups() {
    std::vector<bool> seen(graph_.node_count());
    for (const NodeId first : placement_.order) {
      if (!is_on_device(first) || seen[first]) continue;
      const std::vector<NodeId> group = group_around(first, seen);
      const bool pays = balance_of(group) > kLaunchesPerRegion * transfers_.launch;
      for (const NodeId id : group) {
        Assignment& node = placement_.nodes[id];
        if (pays) {
          node.reason = product_time(id) > 0 ? "it is heavy" : "it adjoins heavy nodes";
        } else {
          node = {Role::kCpu, "it is too small to pay for its transfers"};
        }
      }
    }
  }

 private:
  bool is_on_device(NodeId id) const {
    return id != kNoNode && placement_.nodes[id].role == Role::kDevice;
  }

  bool is_transferable(ValueId id) const {
    return id != kAbsent && graph_.constant(id) == nullptr &&
           placement_.role_of(graph_.value(id)) != Role::kShapes;
  }

  bool host_reads(const GraphValue& value) const {
    return std::ranges::any_of(value.uses, [&](Use use) { return placement_.host_reads(use); });
  }

  // With the time to read the weights.
  double product_time(NodeId id) const {
    const Node& node = graph_.node(id);
    const Kernel* kernel = placement_.nodes[id].support.kernel.get();
    std::vector<Shape> shapes;
    double weights = 0;
    for (const ValueId input : node.inputs) {
      shapes.push_back(input == kAbsent ? Shape() : guessed_shape(graph_.value(input)));
      if (graph_.constant(input) != nullptr) weights += moving_time(graph_.value(input));
    }
    const double depth = kernel != nullptr ? kernel->depth(shapes) : 0;
    if (depth == 0) return 0;
    return std::min(kLongest,
                    weights + depth * guessed_size(graph_.value(node.output(0))) * kPerMultiplyAdd);
  }

  double memory_time(NodeId id) const {
    double time = 0;
    for (const std::vector<ValueId>* list : {&graph_.node(id).inputs, &graph_.node(id).outputs}) {
      for (const ValueId value : *list)
        time += is_transferable(value) ? moving_time(graph_.value(value)) : 0;
    }
    return std::min(kLongest, time);
  }

  // A value crosses at most once each way, however many read it. The graph's inputs and outputs go
  // along with a region's work, and cost only their bytes.
  void add_transfers(const GraphValue& value) {
    const auto bytes_only = static_cast<int64_t>(moving_time(value, transfers_.byte));
    const auto whole = bytes_only + static_cast<int64_t>(transfers_.launch);
    const int upload = cut_.add_vertex();    // inside if the device reads the value
    const int download = cut_.add_vertex();  // outside if a node on the CPU does
    for (const Use use : value.uses) {
      if (!placement_.device_reads(use)) continue;
      cut_.add_edge(vertices_[use.node], upload, MinCut::kForbidden);
      cut_.add_edge(download, vertices_[use.node], MinCut::kForbidden);
    }
    if (!is_on_device(value.producer))
      return cut_.add_gain(upload, value.producer == kNoNode ? -bytes_only : -whole);
    const int producer = vertices_[value.producer];
    const int64_t certain = host_reads(value) ? whole : value.output_uses > 0 ? bytes_only : 0;
    cut_.add_edge(upload, producer, whole);
    cut_.add_edge(producer, download, whole - certain);
    cut_.add_gain(producer, -certain);
  }

  std::vector<NodeId> group_around(NodeId first, std::vector<bool>& seen) const {
    std::vector<NodeId> group;
    const auto join = [&](NodeId id) {
      if (!is_on_device(id) || seen[id]) return;
      seen[id] = true;
      group.push_back(id);
    };
    join(first);
    for (size_t next = 0; next < group.size(); ++next) {
      const Node& node = graph_.node(group[next]);
      for (const ValueId input : node.inputs) {
        if (input != kAbsent) join(graph_.value(input).producer);
      }
      for (const ValueId output : node.outputs) {
        if (output == kAbsent) continue;
        for (const Use use : graph_.value(output).uses) join(use.node);
      }
    }
    return group;
  }

  double balance_of(const std::vector<NodeId>& group) const {
    double balance = 0;
    std::unordered_set<ValueId> crossing;
    for (const NodeId id : group) {
      balance += product_time(id);
      for (const ValueId input : graph_.node(id).inputs) {
        if (is_transferable(input) && !is_on_device(graph_.value(input).producer) &&
            crossing.insert(input).second) {
          balance -= moving_time(graph_.value(input), transfers_.byte);
        }
      }
      for (const ValueId output : graph_.node(id).outputs) {
        if (output == kAbsent) continue;
        const GraphValue& value = graph_.value(output);
        if (value.output_uses > 0 || host_reads(value))
          balance -= moving_time(value, transfers_.byte);
      }
    }
    return balance;
  }

  const Graph& graph_;
  Placement& placement_;
  TransferCosts transfers_;
  MinCut cut_;
  std::vector<int> vertices_;  // by node
};

}  // namespace

void keep_what_pays(const Graph& graph, Placement& placement, const TransferCosts& transfers) {
  Costs costs(graph, placement, transfers);
  costs.cut();
  costs.judge_groups();
}

}  // namespace sard::vulkan

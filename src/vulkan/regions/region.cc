#include "vulkan/regions/region.h"

#include "registry/invoke.h"
#include "registry/signature.h"
#include "vulkan/regions/region_frame.h"

namespace sard::vulkan {
namespace {

// A region's buffers belong to the frame that runs it, and are kept and freed with that.
class RegionContext : public RunContext {
 public:
  explicit RegionContext(const RunContext& context) : RunContext(context) {}

  RegionFrame& frame(const RegionProgram& program, Device& device, Counters& counters) {
    if (!call_.state) call_.state = std::make_shared<RegionFrame>(program, device, counters);
    return state<RegionFrame>();
  }
};

class Region final : public Operator {
 public:
  Region(RegionProgram program, Device& device, Counters& counters)
      : program_(std::move(program)), device_(device), counters_(counters) {}

  // Regions are made after the last analysis.
  void infer(ShapeContext& /*context*/) const override {}

  void run(RunContext& context) const override {
    device_.require_usable();
    std::vector<Value> values(program_.inputs.size() + program_.outputs.size());
    std::vector<Value*> operands;
    for (Value& value : values) operands.push_back(&value);
    for (size_t index = 0; index < program_.inputs.size(); ++index) {
      const DType type = program_.slots[program_.inputs[index]].type;
      values[index] = context.has_input(index) ? context.input_value(index)
                                               : Tensor::borrow(type, {0}, nullptr);
    }
    const auto inputs = std::span(operands).first(program_.inputs.size());
    const auto results = std::span(operands).last(program_.outputs.size());

    RegionFrame& frame = RegionContext(context).frame(program_, device_, counters_);
    const Deliveries deliveries = deliveries_for(context);
    if (!frame.run(inputs, deliveries, results))
      run_on_cpu(inputs, deliveries, results, context.threads());
    for (size_t index = 0; index < results.size(); ++index)
      context.set_output(index, *results[index]);
  }

  std::vector<std::vector<size_t>> inputs_by_output() const override {
    std::vector<std::vector<size_t>> lists(program_.outputs.size());
    for (size_t output = 0; output < lists.size(); ++output) {
      Deliveries only(lists.size(), Delivery::kNone);
      only[output] = Delivery::kHost;
      const std::vector<bool> needed = program_.slots_needed_for(only);
      for (size_t input = 0; input < program_.inputs.size(); ++input) {
        if (needed[program_.inputs[input]]) lists[output].push_back(input);
      }
      lists[output].push_back(output_mask_input());
    }
    return lists;
  }

 private:
  size_t output_mask_input() const { return program_.inputs.size(); }

  Deliveries deliveries_for(const RunContext& context) const {
    using Destination = RegionProgram::Destination;
    Deliveries deliveries(program_.outputs.size(), Delivery::kNone);
    for (size_t index = 0; index < deliveries.size(); ++index) {
      if (!context.has_output(index)) continue;
      const RegionProgram::Output& output = program_.outputs[index];
      const bool on_device =
          output.destination == Destination::kAsBound
              ? context.input(output_mask_input()).data<bool>()[output.graph_output]
              : output.destination == Destination::kDevice;
      deliveries[index] = on_device ? Delivery::kDevice : Delivery::kHost;
    }
    return deliveries;
  }

  // Every reader of a region's results also takes them on the host.
  void run_on_cpu(std::span<Value* const> inputs, const Deliveries& deliveries,
                  std::span<Value* const> results, Threads threads) const {
    RegionValues values(program_);
    for (size_t index = 0; index < inputs.size(); ++index) {
      const DeviceData* data = inputs[index]->device_data();
      values[program_.inputs[index]] = data != nullptr ? Value(data->download()) : *inputs[index];
    }
    const std::vector<bool> needed = program_.slots_needed_for(deliveries);
    for (const RegionProgram::Step& step : program_.steps) {
      if (!step.makes_any(needed)) continue;
      values.take_step(step, [&](Call& call) {
        call.threads = threads;
        if (step.is_on_host || step.kernel) return run_on_heap(*step.op, call);
        call.outputs[0]->tensor().share_data(call.input(0));
      });
      for (const auto root : step.last_reads) values[root].tensor().release_data();
    }
    for (size_t index = 0; index < results.size(); ++index) {
      if (deliveries[index] != Delivery::kNone)
        *results[index] = values[program_.outputs[index].slot].retained();
    }
    ++counters_.cpu_fallbacks;
  }

  RegionProgram program_;
  Device& device_;
  Counters& counters_;
};

constexpr OperatorDef kRegionDefinition = {.name = "VulkanRegion",
                                           .domain = kFusedDomain,
                                           .signature = "inputs...:any -> outputs...:any",
                                           .traits = kDynamicOutputs | kImpure};

}  // namespace

Node region_node(RegionProgram program, Device& device, Counters& counters) {
  return {.op_type = std::string(kRegionDefinition.name),
          .domain = std::string(kFusedDomain),
          .signature = std::make_shared<Signature>(kRegionDefinition),
          .op = std::make_shared<Region>(std::move(program), device, counters)};
}

}  // namespace sard::vulkan

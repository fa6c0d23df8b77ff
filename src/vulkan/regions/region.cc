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
    for (size_t index = 0; index < program_.inputs.size(); ++index)
      values[index] = context.input_value(index);
    const auto inputs = std::span(operands).first(program_.inputs.size());
    const auto results = std::span(operands).last(program_.outputs.size());

    RegionFrame& frame = RegionContext(context).frame(program_, device_, counters_);
    if (!frame.run(inputs, destinations(context.input(inputs.size())), results))
      run_on_cpu(inputs, results, context.threads());
    for (size_t index = 0; index < results.size(); ++index)
      context.set_output(index, *results[index]);
  }

 private:
  std::vector<bool> destinations(const Tensor& asked) const {
    using Destination = RegionProgram::Destination;
    std::vector<bool> on_device;
    for (const RegionProgram::Output& output : program_.outputs) {
      on_device.push_back(output.destination == Destination::kAsAsked
                              ? asked.data<bool>()[output.graph_output]
                              : output.destination == Destination::kDevice);
    }
    return on_device;
  }

  // Every reader of a region's results also takes them on the host.
  void run_on_cpu(std::span<Value* const> inputs, std::span<Value* const> results,
                  Threads threads) const {
    RegionValues values(program_);
    for (size_t index = 0; index < inputs.size(); ++index) {
      const DeviceData* data = inputs[index]->device_data();
      values[program_.inputs[index]] = data != nullptr ? Value(data->download()) : *inputs[index];
    }
    for (const RegionProgram::Step& step : program_.steps) {
      values.take_step(step, [&](Call& call) {
        call.threads = threads;
        if (step.is_on_host || step.kernel) return run_on_heap(*step.op, call);
        call.outputs[0]->tensor().share_data(call.input(0));
      });
      for (const auto root : step.last_reads) values[root].tensor().release_data();
    }
    for (size_t index = 0; index < results.size(); ++index)
      *results[index] = values[program_.outputs[index].slot].retained();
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

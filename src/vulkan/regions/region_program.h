// The nodes of one region, in order, with the shape arithmetic that they need. Immutable and
// shared.
#pragma once

#include <optional>

#include "vulkan/encoding/kernel.h"
#include "vulkan/regions/weights.h"

namespace sard::vulkan {

// Where one run of a region leaves each of its outputs. kNone is not computed.
enum class Delivery : uint8_t { kNone, kHost, kDevice };
using Deliveries = std::vector<Delivery>;

struct RegionProgram {
  using SlotId = int32_t;  // kAbsent where an input or output is left out

  struct Slot {
    DType type;
    SlotId root;                     // whose elements a view shares; otherwise itself
    bool is_on_host = false;         // Its elements are known while planning.
    std::optional<Tensor> constant;  // kept for runs that fall back to the CPU
    Span weights;                    // if the device reads the constant as it is
  };

  struct Step {
    std::shared_ptr<const Operator> op;
    std::string label;
    bool is_on_host = false;
    std::unique_ptr<const Kernel> kernel;  // null on the host, and for a view
    std::vector<SlotId> inputs;
    std::vector<SlotId> outputs;
    std::vector<SlotId> last_reads;  // roots that nothing needs afterwards

    bool makes_any(const std::vector<bool>& slots) const;
  };

  enum class Destination {
    kHost,
    kDevice,   // for a later region
    kAsBound,  // an output of the graph
  };

  struct Output {
    SlotId slot;
    Destination destination;
    size_t graph_output = 0;
  };

  std::vector<bool> slots_needed_for(const Deliveries& deliveries) const;

  std::vector<Slot> slots;
  std::vector<Step> steps;
  std::vector<SlotId> inputs;
  std::vector<Output> outputs;
  std::shared_ptr<const Weights> weights;
  Target target;
};

// The values of a program's slots, and the calls of its steps on them.
class RegionValues {
 public:
  explicit RegionValues(const RegionProgram& program);

  Value& operator[](RegionProgram::SlotId slot) { return values_[slot]; }

  // Works out the shapes of the step's outputs, and then calls `act`. Errors name the node.
  void take_step(const RegionProgram::Step& step, FunctionRef<void(Call&)> act);

 private:
  std::vector<Value> values_;
  std::vector<Value*> operands_;
};

}  // namespace sard::vulkan

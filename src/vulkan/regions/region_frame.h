// The memory and the recorded commands of one run of a region at a time.
#pragma once

#include <list>

#include "vulkan/regions/plan.h"

namespace sard::vulkan {

// After a run that throws, it must be discarded.
class RegionFrame {
 public:
  RegionFrame(const RegionProgram& program, Device& device, Counters& counters)
      : program_(program), device_(device), counters_(counters) {}

  // Returns false, and no results, if the CPU has to do the work: because the device cannot take
  // these shapes, or because a shader has found a fault in its input.
  bool run(std::span<Value* const> inputs, const Deliveries& deliveries,
           std::span<Value* const> results);

 private:
  struct Recording {
    std::unique_ptr<Plan> plan;
    std::unique_ptr<Commands> commands;
    std::vector<uint64_t> serials;  // of the buffers that the commands name, and offsets in them
  };

  Recording& recording_for(std::span<Value* const> inputs, const Deliveries& deliveries);
  void grow(SharedBuffer& buffer, Memory kind, int64_t words);
  std::vector<SharedBuffer> settle_places(Plan& plan, std::span<Value* const> inputs);
  void record(const Plan& plan, Commands& commands);
  void fill_inbox(const Plan& plan, std::span<Value* const> inputs);
  Value collect(const Plan::Result& result, std::span<const SharedBuffer> external_buffers);

  const RegionProgram& program_;
  Device& device_;
  Counters& counters_;
  SharedBuffer arena_;
  SharedBuffer upload_;
  SharedBuffer download_;
  std::list<Recording> recordings_;  // the latest first
};

}  // namespace sard::vulkan

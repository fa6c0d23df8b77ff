// A region's work for one set of shapes: its dispatches, and where each value lies.
#pragma once

#include <deque>

#include "vulkan/regions/region_program.h"

namespace sard::vulkan {

// Its spans point into it, so it stays where it was made.
struct Plan {
  enum class Residence : uint8_t { kHost, kDevice, kCache };

  // Goes from the host into the inbox in each run.
  struct Arrival {
    int64_t offset;
    std::optional<size_t> input;
    Tensor table;  // if it is no input
  };

  // A buffer that is not the frame's: an input's, or a new one for an output.
  struct ExternalBuffer {
    Place place;
    std::optional<size_t> input;
    int64_t words = 0;
  };

  struct Result {
    Tensor tensor;  // has its elements only if the host has worked them out
    std::optional<int64_t> outbox_offset;
    std::optional<size_t> external_buffer;
  };

  Plan(const RegionProgram& program, Device& device, std::span<Value* const> inputs,
       const Deliveries& deliveries);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  bool serves(const RegionProgram& program, std::span<Value* const> inputs,
              const Deliveries& deliveries) const;

  // What it was made for. A tensor has elements only if the host reads them.
  std::vector<Tensor> given;
  std::vector<Residence> residences;
  Deliveries result_deliveries;
  int64_t tuning_version;

  bool is_timed;     // Its dispatches then have labels.
  bool fits = true;  // Otherwise the CPU does the work, and the rest is not filled in.

  // The inbox follows the arena in one device buffer. The outbox is in the host's memory.
  Place arena;
  Place inbox;
  Place outbox;
  int64_t arena_words = 0;
  int64_t inbox_words = 0;
  int64_t outbox_words = 0;
  std::deque<ExternalBuffer> external_buffers;

  std::vector<Arrival> arrivals;
  Span filler;
  std::vector<Dispatch> dispatches;
  std::vector<std::pair<Span, Span>> final_copies;
  std::vector<int64_t> status_offsets;  // in the outbox
  std::vector<Result> results;
};

}  // namespace sard::vulkan

#include "vulkan/regions/plan.h"

#include <fmt/ranges.h>

#include "registry/invoke.h"
#include "runtime/arena_planner.h"
#include "vulkan/device/device_tensor.h"

namespace sard::vulkan {
namespace {

// What a thread's step through memory costs, in multiply-adds.
constexpr double kWorkPerAccess = 8;

Plan::Residence residence_of(const Value& value) {
  using enum Plan::Residence;
  return value.is_tensor() ? kHost : DeviceTensor::of(value).is_cache() ? kCache : kDevice;
}

class Planner {
 public:
  using SlotId = RegionProgram::SlotId;

  Planner(const RegionProgram& program, Device& device, Plan& plan)
      : program_(program),
        device_(device),
        plan_(plan),
        values_(program),
        locations_(program.slots.size()) {}

  void plan() {
    plan_.filler = reserve(plan_.inbox, plan_.inbox_words, 4);
    for (size_t index = 0; index < program_.inputs.size(); ++index) {
      values_[program_.inputs[index]] = plan_.given[index];
      locations_[program_.inputs[index]].input = index;
    }
    for (size_t index = 0; index < program_.outputs.size(); ++index) {
      if (plan_.result_deliveries[index] == Delivery::kDevice)
        location_of(program_.outputs[index].slot).is_device_result = true;
    }
    const std::vector<bool> needed = program_.slots_needed_for(plan_.result_deliveries);
    for (const RegionProgram::Step& step : program_.steps) plan_step(step, step.makes_any(needed));
    for (size_t index = 0; index < program_.outputs.size(); ++index) plan_result(index);
    plan_.arena_words = arena_.peak() / kWordBytes;
    require_allocatable(std::max(plan_.arena_words + plan_.inbox_words, plan_.outbox_words),
                        device_.limits());
  }

 private:
  struct Location {
    Span span;
    ArenaPlanner::Block block;
    std::optional<size_t> input;
    std::optional<size_t> external_buffer;
    bool is_device_result = false;
  };

  class StepEncoder final : public Encoder {
   public:
    StepEncoder(Planner& planner, const RegionProgram::Step& step, Call& call)
        : Encoder(call, *step.op, planner.program_.target), planner_(planner), step_(step) {}

    Span source(size_t index) override {
      return has_input(index) ? planner_.locate(step_.inputs[index]) : Span();
    }
    Span target(size_t index) override { return planner_.locate(step_.outputs[index]); }
    bool grow_in_place(size_t past, size_t present) override {
      const Location& cache = planner_.location_of(step_.inputs[past]);
      if (!cache.input || planner_.plan_.residences[*cache.input] != Plan::Residence::kCache ||
          input(past).shape() != output(present).shape())
        return false;
      Location& grown = planner_.location_of(step_.outputs[present]);
      grown.span = source(past);
      grown.external_buffer = cache.external_buffer;
      return true;
    }
    Span temporary(int64_t words) override {
      return planner_.take(words, planner_.ending_.emplace_back());
    }
    Span table(Tensor tensor) override { return planner_.receive(std::move(tensor), {}); }
    Span status() override {
      Plan& plan = planner_.plan_;
      const Span span = planner_.reserve(plan.outbox, plan.outbox_words, 1);
      plan.status_offsets.push_back(span.offset);
      return span;
    }

   private:
    void add(const Launch& launch) override {
      std::vector<uint32_t> constants(launch.constants.size());
      std::ranges::transform(launch.constants, constants.begin(), &Word::bits);
      Dispatch dispatch = {.pipeline = planner_.device_.pipelines().get(launch.shader, constants),
                           .written = launch.written,
                           .groups = launch.groups,
                           .work = kWorkPerAccess *
                                   static_cast<double>(launch.groups * codes::kGroupThreads) *
                                   static_cast<double>(1 + launch.loop_iterations)};
      std::ranges::copy(launch.bindings, dispatch.bindings.begin());
      std::ranges::transform(launch.parameters, dispatch.parameters.begin(), &Word::bits);
      if (planner_.plan_.is_timed) {
        dispatch.choice = choice();
        dispatch.label =
            fmt::format("{}, {} groups, constants {}, parameters {}", launch.shader, launch.groups,
                        constants, std::span(dispatch.parameters).first(launch.parameters.size()));
      }
      planner_.plan_.dispatches.push_back(std::move(dispatch));
    }

    Planner& planner_;
    const RegionProgram::Step& step_;
  };

  Location& location_of(SlotId slot) { return locations_[program_.slots[slot].root]; }

  int64_t aligned(int64_t words) const { return round_up(words, device_.limits().alignment_words); }

  Span reserve(const Place& box, int64_t& used, int64_t words) const {
    return {&box, std::exchange(used, checked_add(used, aligned(words))), words};
  }

  Span take(int64_t words, ArenaPlanner::Block& block) {
    require_allocatable(words, device_.limits());
    block = arena_.take(checked_mul(aligned(words), kWordBytes));
    return {&plan_.arena, block.offset / kWordBytes, words};
  }

  Span receive(Tensor tensor, std::optional<size_t> input) {
    const Span span = reserve(plan_.inbox, plan_.inbox_words, word_count(tensor));
    if (span.size > 0) plan_.arrivals.push_back({span.offset, input, std::move(tensor)});
    return span;
  }

  Span add_external_buffer(std::optional<size_t> input, int64_t words) {
    plan_.external_buffers.push_back({.input = input, .words = words});
    return {&plan_.external_buffers.back().place, 0, words};
  }

  // A value gets its place when it is first asked for, so what no shader reads is never uploaded.
  Span locate(SlotId slot) {
    const SlotId root = program_.slots[slot].root;
    Location& location = locations_[root];
    if (location.span) return location.span;
    const Tensor& tensor = values_[root].tensor();
    if (program_.slots[root].weights) return location.span = program_.slots[root].weights;
    if (program_.slots[root].is_on_host) return location.span = receive(tensor, {});
    if (location.input && plan_.residences[*location.input] == Plan::Residence::kHost)
      return location.span = receive(tensor, location.input);
    if (!location.input && !location.is_device_result)
      return location.span = take(word_count(tensor), location.block);
    location.external_buffer = plan_.external_buffers.size();
    return location.span = add_external_buffer(location.input, word_count(tensor));
  }

  void encode(const RegionProgram::Step& step) {
    values_.take_step(step, [&](Call& call) {
      if (step.is_on_host) return run_on_heap(*step.op, call);
      // An absurd size must not be cut into millions of dispatches first.
      for (const Value* output : call.outputs) {
        if (output != nullptr) require_allocatable(word_count(output->tensor()), device_.limits());
      }
      StepEncoder encoder(*this, step, call);
      if (!step.kernel || !encoder.has_work()) return;
      const size_t first = plan_.dispatches.size();
      step.kernel->encode(encoder);
      share_work(multiply_adds(*step.kernel, call), std::span(plan_.dispatches).subspan(first));
    });
  }

  static double multiply_adds(const Kernel& kernel, const Call& call) {
    std::vector<Shape> shapes;
    for (const Value* input : call.inputs)
      shapes.push_back(input != nullptr ? input->tensor().shape() : Shape());
    return kernel.depth(shapes) * static_cast<double>(call.output(0).size());
  }

  static void share_work(double multiply_adds, std::span<Dispatch> dispatches) {
    for (Dispatch& dispatch : dispatches)
      dispatch.work += multiply_adds / static_cast<double>(dispatches.size());
  }

  void plan_step(const RegionProgram::Step& step, bool is_needed) {
    if (is_needed) encode(step);
    for (const SlotId root : step.last_reads) ending_.push_back(locations_[root].block);
    if (!step.kernel || !is_needed) return;
    // Memory rests for one kernel, which can then run beside the one before it, with no barrier.
    for (const ArenaPlanner::Block block : resting_) arena_.give_back(block);
    resting_ = std::exchange(ending_, {});
  }

  void plan_result(size_t index) {
    const SlotId slot = program_.outputs[index].slot;
    Plan::Result& result = plan_.results.emplace_back(Plan::Result{values_[slot].tensor()});
    if (program_.slots[slot].is_on_host || plan_.result_deliveries[index] == Delivery::kNone)
      return;
    const Span span = locate(slot);
    if (plan_.result_deliveries[index] == Delivery::kHost) {
      const Span copy = reserve(plan_.outbox, plan_.outbox_words, span.size);
      result.outbox_offset = copy.offset;
      plan_.final_copies.emplace_back(span, copy);
      return;
    }
    result.external_buffer = location_of(slot).external_buffer;
    if (result.external_buffer) return;
    result.external_buffer = plan_.external_buffers.size();
    plan_.final_copies.emplace_back(span, add_external_buffer({}, span.size));
  }

  const RegionProgram& program_;
  Device& device_;
  Plan& plan_;
  RegionValues values_;
  std::vector<Location> locations_;  // by root
  ArenaPlanner arena_;
  std::vector<ArenaPlanner::Block> ending_;
  std::vector<ArenaPlanner::Block> resting_;
};

}  // namespace

Plan::Plan(const RegionProgram& program, Device& device, std::span<Value* const> inputs,
           const Deliveries& deliveries)
    : result_deliveries(deliveries),
      tuning_version(program.target.tuning->version),
      is_timed(Stopwatch::is_wanted(device, program.target.tuning->trial)) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Tensor& tensor = inputs[index]->tensor();
    given.push_back(program.slots[program.inputs[index]].is_on_host
                        ? tensor.clone()
                        : Tensor::borrow(tensor.type(), tensor.shape(), nullptr));
    residences.push_back(residence_of(*inputs[index]));
  }
  try {
    Planner(program, device, *this).plan();
  } catch (const Unfit&) {
    fits = false;
  }
}

bool Plan::serves(const RegionProgram& program, std::span<Value* const> inputs,
                  const Deliveries& deliveries) const {
  for (size_t index = 0; index < inputs.size(); ++index) {
    const Tensor& tensor = inputs[index]->tensor();
    if (tensor.shape() != given[index].shape() || residences[index] != residence_of(*inputs[index]))
      return false;
    if (program.slots[program.inputs[index]].is_on_host && !identical(tensor, given[index]))
      return false;
  }
  return result_deliveries == deliveries && tuning_version == program.target.tuning->version;
}

}  // namespace sard::vulkan

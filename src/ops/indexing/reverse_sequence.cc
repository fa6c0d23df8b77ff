#include "ops/indexing/indices.h"
#include "registry/operator.h"

namespace sard::ops::reverse_sequence_op {

class ReverseSequence final : public Operator {
 public:
  explicit ReverseSequence(const NodeInfo& node) {
    const int64_t batch_axis = node.attributes.get_int("batch_axis", 1);
    const int64_t time_axis = node.attributes.get_int("time_axis", 0);
    SARD_REQUIRE((batch_axis == 0 && time_axis == 1) || (batch_axis == 1 && time_axis == 0),
                 "batch_axis and time_axis must be 0 and 1 in either order, but are {} and {}",
                 batch_axis, time_axis);
    batch_axis_ = static_cast<int>(batch_axis);
  }

  void infer(ShapeContext& context) const override {
    const Dims input = context.shape(0);
    SARD_REQUIRE(input.rank() >= 2, "the input must have at least 2 axes, but has shape {}", input);
    unify(context.shape(1, 1, "sequence_lens")[0], input[batch_axis_],
          "the batch sizes of sequence_lens and the input");
    context.set_shape(0, input);
  }

  void prepare(PrepareContext& context) const override {
    context.state<Scratch<int64_t>>() =
        context.reserve<int64_t>(product(context.input(0).shape(), 0, 2));
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    const int64_t batches = input.dim(batch_axis_);
    const int64_t steps = input.dim(1 - batch_axis_);
    const std::span<int64_t> positions(context.scratch(context.state<Scratch<int64_t>>()),
                                       batches * steps);
    for (int64_t batch = 0; batch < batches; ++batch) {
      const int64_t length = context.input(1).data<int64_t>()[batch];
      SARD_REQUIRE(length >= 0 && length <= steps,
                   "sequence_lens has an entry of {}, but the input has {} steps", length, steps);
      const auto slice = [&](int64_t step) {
        return batch_axis_ == 0 ? batch * steps + step : step * batches + batch;
      };
      for (int64_t step = 0; step < steps; ++step) {
        positions[slice(step)] = slice(step < length ? length - 1 - step : step);
      }
    }
    take_slices(input, Lines::along({batches * steps, input.size() / (batches * steps)}, 0),
                positions, context.output(0), context.threads());
  }

 private:
  int batch_axis_;
};

SARD_OPERATORS({.name = "ReverseSequence",
                .since = 10,
                .signature = "input:T, sequence_lens:int64 -> Y:T",
                .types = {{{"T", kAllTypes}}},
                .attributes = "batch_axis:int, time_axis:int",
                .create = make<ReverseSequence>})

}  // namespace sard::ops::reverse_sequence_op

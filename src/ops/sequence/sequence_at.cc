#include "ops/sequence/positions.h"

namespace sard::ops::sequence_at_op {

class SequenceAt final : public SequenceOperator {
 public:
  void run(RunContext& context) const override {
    const std::span<const Value> items = context.input_value(0).items();
    context.set_output(0, items[sequence_position(context.input(1), std::ssize(items))]);
  }
};

SARD_OPERATORS({.name = "SequenceAt",
                .since = 11,
                .signature = "input_sequence:seq(T), position:I -> tensor:T",
                .types = {{{"T", kAllTypes}, {"I", kIndexTypes}}},
                .create = make<SequenceAt>})

}  // namespace sard::ops::sequence_at_op

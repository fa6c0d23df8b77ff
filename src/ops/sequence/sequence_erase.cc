#include "ops/sequence/positions.h"

namespace sard::ops::sequence_erase_op {

class SequenceErase final : public SequenceOperator {
 public:
  void run(RunContext& context) const override {
    const std::span<const Value> items = context.input_value(0).items();
    SARD_REQUIRE(!items.empty(), "an empty sequence has nothing to erase");
    const int64_t position = context.has_input(1)
                                 ? sequence_position(context.input(1), std::ssize(items))
                                 : std::ssize(items) - 1;
    std::vector<Value> shorter(items.begin(), items.end());
    shorter.erase(shorter.begin() + position);
    context.set_output(0, Value::sequence(std::move(shorter)));
  }
};

SARD_OPERATORS({.name = "SequenceErase",
                .since = 11,
                .signature = "input_sequence:seq(T), position?:I -> output_sequence:seq(T)",
                .types = {{{"T", kAllTypes}, {"I", kIndexTypes}}},
                .create = make<SequenceErase>})

}  // namespace sard::ops::sequence_erase_op

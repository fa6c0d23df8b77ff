#include "ops/sequence/positions.h"

namespace sard::ops::sequence_insert_op {

class SequenceInsert final : public SequenceOperator {
 public:
  void run(RunContext& context) const override {
    const std::span<const Value> items = context.input_value(0).items();
    const int64_t position = context.has_input(2)
                                 ? sequence_position(context.input(2), std::ssize(items), true)
                                 : std::ssize(items);
    if (position == std::ssize(items)) {
      return context.set_output(0, context.input_value(0).appended(context.input_value(1)));
    }
    std::vector<Value> longer;
    longer.reserve(items.size() + 1);
    longer.insert(longer.end(), items.begin(), items.begin() + position);
    longer.emplace_back(context.input(1).retained());
    longer.insert(longer.end(), items.begin() + position, items.end());
    context.set_output(0, Value::sequence(std::move(longer)));
  }
};

SARD_OPERATORS(
    {.name = "SequenceInsert",
     .since = 11,
     .signature = "input_sequence:seq(T), tensor:T, position?:I -> output_sequence:seq(T)",
     .types = {{{"T", kAllTypes}, {"I", kIndexTypes}}},
     .create = make<SequenceInsert>})

}  // namespace sard::ops::sequence_insert_op

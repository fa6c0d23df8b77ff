#include "ops/sequence/positions.h"

namespace sard::ops::sequence_construct_op {

class SequenceConstruct final : public SequenceOperator {
 public:
  void run(RunContext& context) const override {
    std::vector<Value> items;
    items.reserve(context.input_count());
    for (size_t index = 0; index < context.input_count(); ++index) {
      items.emplace_back(context.input(index).retained());
    }
    context.set_output(0, Value::sequence(std::move(items)));
  }
};

SARD_OPERATORS({.name = "SequenceConstruct",
                .since = 11,
                .signature = "inputs...:T -> output_sequence:seq(T)",
                .types = {{{"T", kAllTypes}}},
                .create = make<SequenceConstruct>})

}  // namespace sard::ops::sequence_construct_op

#include "registry/operator.h"

namespace sard::ops::sequence_length_op {

class SequenceLength final : public Operator {
 public:
  void infer(ShapeContext& context) const override { context.set_shape(0, {}); }

  void run(RunContext& context) const override {
    context.set_output(0, Tensor::scalar<int64_t>(std::ssize(context.input_value(0).items())));
  }
};

SARD_OPERATORS({.name = "SequenceLength",
                .since = 11,
                .signature = "input_sequence:seq(T) -> length:int64",
                .types = {{{"T", kAllTypes}}},
                .create = make<SequenceLength>})

}  // namespace sard::ops::sequence_length_op

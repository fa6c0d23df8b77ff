#include "registry/operator.h"

namespace sard::ops::sequence_empty_op {

class SequenceEmpty final : public Operator {
 public:
  explicit SequenceEmpty(const NodeInfo& node)
      : type_(node.attributes.get_dtype("dtype", DType::kFloat32)) {}

  void infer(ShapeContext& context) const override {
    context.set_type(0, {.element = type_, .sequence = true});
  }

  void run(RunContext& context) const override { context.set_output(0, Value::sequence({})); }

 private:
  DType type_;
};

SARD_OPERATORS({.name = "SequenceEmpty",
                .since = 11,
                .signature = "-> output:seq(T)",
                .types = {{{"T", kAllTypes}}},
                .attributes = "dtype:int",
                .create = make<SequenceEmpty>})

}  // namespace sard::ops::sequence_empty_op

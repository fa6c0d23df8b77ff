#include "registry/operator.h"

namespace sard::ops::optional_op {

class Optional final : public Operator {
 public:
  explicit Optional(const NodeInfo& node)
      : type_(node.has_input(0) ? node.input_types[0] : node.attributes.get_type("type").type) {
    type_.optional = true;
  }

  void infer(ShapeContext& context) const override { context.set_type(0, type_); }

  void run(RunContext& context) const override {
    context.set_output(0, context.has_input(0) ? context.input_value(0) : Value());
  }

 private:
  Type type_;
};

SARD_OPERATORS({.name = "Optional",
                .since = 15,
                .signature = "input?:any -> output:any",
                .attributes = "type:type",
                .create = make<Optional>})

}  // namespace sard::ops::optional_op

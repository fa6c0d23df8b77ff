#include "registry/operator.h"

namespace sard::ops::gradient_op {

// Tells the analysis its outputs' types. passes/resolve/expand_gradients.cc then replaces the node.
class Gradient final : public Operator {
 public:
  explicit Gradient(const NodeInfo& node) {
    const size_t xs = node.attributes.get_strings("xs").size();
    const size_t zs = node.attributes.get_strings("zs").size();
    SARD_REQUIRE(xs + zs == node.input_types.size(),
                 "it has {} inputs, but xs and zs name {} values", node.input_types.size(),
                 xs + zs);
    SARD_REQUIRE(node.output_count <= xs, "it has {} outputs, but xs names {} values",
                 node.output_count, xs);
  }

  void infer(ShapeContext& context) const override {
    for (size_t index = 0; index < context.output_count(); ++index) {
      const Type type = context.type(index);
      SARD_REQUIRE(type.is_tensor() && kFloatTypes.contains(type.element),
                   "input {} is {}, but what xs names must be a tensor of floats", index, type);
      context.set_type(index, type);
      if (context.has_shape(index)) context.set_shape(index, context.shape(index));
    }
  }

  void run(RunContext& /*context*/) const override {
    fail(ErrorCode::kInternal, "the node should have been expanded at load");
  }
};

SARD_OPERATORS({.name = "Gradient",
                .domain = "ai.onnx.preview.training",
                .signature = "Inputs...:any -> Outputs...:any",
                .attributes = "xs:strings, zs:strings, y:string",
                .create = make<Gradient>})

}  // namespace sard::ops::gradient_op

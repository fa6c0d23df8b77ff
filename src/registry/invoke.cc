#include "registry/invoke.h"

#include <algorithm>

namespace sard {
namespace {

class ConcreteShapes final : public ShapeContext {
 public:
  explicit ConcreteShapes(Call& call) : call_(call) {}

  size_t input_count() const override { return call_.inputs.size(); }
  size_t output_count() const override { return call_.outputs.size(); }
  bool has_input(size_t index) const override { return CallView(call_).has_input(index); }
  Type type(size_t index) const override {
    return has_input(index) ? Type{value(index).type()} : Type{};
  }
  bool has_shape(size_t index) const override { return has_input(index); }
  Dims shape(size_t index) const override { return to_dims(value(index).shape()); }

  const Tensor& value(size_t index) const override {
    SARD_REQUIRE(has_input(index), "input {} is required", index);
    return call_.inputs[index]->tensor();
  }

  void set_type(size_t /*output*/, Type /*type*/) override {}  // Types were settled at load.

  void set_shape(size_t output, const Dims& dims) override {
    if (!CallView(call_).has_output(output)) return;
    if (!all_known(dims)) return;  // A rule may tell the rank first, for the analysis at load.
    Tensor& tensor = call_.outputs[output]->tensor();
    const Shape shape = to_shape(dims);
    ++shapes_set;
    if (shape == tensor.shape()) return;
    tensor.describe(tensor.type(), shape);
    changed |= uint64_t{1} << std::min<size_t>(output, 63);
  }

  uint64_t changed = 0;
  int64_t shapes_set = 0;

 private:
  Call& call_;
};

}  // namespace

bool has_dynamic_outputs(const OperatorDef& definition, std::span<const Type> inputs,
                         std::span<const Type> outputs) {
  const auto is_tensor = [](const Type& type) { return type.is_tensor(); };
  return (definition.traits & kDynamicOutputs) != 0 || !std::ranges::all_of(inputs, is_tensor) ||
         !std::ranges::all_of(outputs, is_tensor);
}

uint64_t infer_outputs(const Operator& op, Call& call) {
  ConcreteShapes shapes(call);
  try {
    op.infer(shapes);
  } catch (const Undetermined&) {
    fail(ErrorCode::kInternal, "the shape rule left a dimension unknown");
  }
  SARD_REQUIRE(
      shapes.shapes_set >= std::ssize(call.outputs) - std::ranges::count(call.outputs, nullptr),
      "the node asks for an output that the operator does not give in this mode");
  return shapes.changed;
}

bool prepare_call(const Operator& op, Call& call) {
  call.scratch_bytes = 0;
  const bool needed = std::ranges::any_of(call.outputs, [](const Value* output) {
    return output != nullptr && output->tensor().size() > 0;
  });
  if (needed) {
    PrepareContext context(call);
    op.prepare(context);
  }
  return needed;
}

void run_on_heap(const Operator& op, Call& call) {
  for (Value* output : call.outputs) {
    if (output != nullptr) output->tensor().allocate();
  }
  if (!prepare_call(op, call)) return;
  const Buffer scratch = call.scratch_bytes > 0 ? Buffer(call.scratch_bytes) : Buffer();
  call.scratch = scratch.data();
  RunContext context(call);
  op.run(context);
}

}  // namespace sard

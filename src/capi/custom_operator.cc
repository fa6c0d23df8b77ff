// A node of a custom operator: drives the definition's functions.
#include "capi/custom_operator.h"

#include "capi/custom_kernel.h"

namespace sard::capi {
namespace {

// An operator with dynamic outputs has no `prepare` in which to make its state.
struct CallAccess : RunContext {
  explicit CallAccess(const RunContext& context) : RunContext(context) {}
  std::shared_ptr<void>& state_holder() const { return call_.state; }
};

// A C++ function may throw, and its message should get the node's name like any other.
template <class Function, class... Args>
SardStatus call_user(Kernel& kernel, Function function, Args... args) {
  try {
    return function(&kernel, args...);
  } catch (const std::exception& error) {
    return sard_fail(&kernel, "%s", error.what());
  }
}

class CustomNode final : public Operator {
 public:
  explicit CustomNode(const NodeInfo& node)
      : definition_(static_cast<const CustomDefinition&>(node.definition)),
        state_(nullptr, {definition_.op.destroy}) {
    SARD_REQUIRE(node.opset <= definition_.last_opset, ErrorCode::kUnsupported,
                 "the model imports opset {}, but the custom operator serves opsets {} to {}",
                 node.opset, definition_.since, definition_.last_opset);
    SARD_REQUIRE(node.subgraph_names.empty(), ErrorCode::kUnsupported,
                 "attribute '{}' is a graph, which a custom operator cannot take",
                 node.subgraph_names[0]);
    for (const auto& [name, value] : node.attributes.entries())
      attributes_.emplace_back(name, value);
    check_inputs(node);
    create(node);
  }

  void infer(ShapeContext& context) const override {
    for (size_t index = 0; index < context.output_count(); ++index)
      context.set_type(index, {output_types_[index]});
    if (definition_.op.shape == nullptr) return;
    Kernel kernel(Kernel::Stage::kShape, definition_, attributes_, context.input_count(),
                  context.output_count());
    kernel.state = state_.get();
    std::vector<Tensor> inputs(context.input_count());
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (!context.has_input(index)) continue;
      inputs[index].describe(context.element_type(index), to_shape(context.shape(index)));
      kernel.set_input(index, inputs[index]);
    }
    for (size_t index = 0; index < context.output_count(); ++index)
      kernel.outputs()[index].present = true;
    kernel.finish(call_user(kernel, definition_.op.shape));
    for (size_t index = 0; index < context.output_count(); ++index) {
      context.set_shape(index, to_dims(kernel.outputs()[index].dims));
    }
  }

  void run(RunContext& context) const override {
    std::shared_ptr<void>& holder = CallAccess(context).state_holder();
    if (!holder) holder = bind(context);
    Kernel& kernel = context.state<Kernel>();
    for (size_t index = 0; index < context.input_count(); ++index) {
      if (context.has_input(index)) kernel.set_input(index, context.input(index));
    }
    kernel.finish(call_user(kernel, definition_.op.compute));
  }

 private:
  struct Destroyer {
    void operator()(void* state) const {
      if (destroy != nullptr) destroy(state);
    }
    void (*destroy)(void*);
  };

  // Undefined for SARD_ANY.
  static DType resolve(SardType type, const NodeInfo& node) {
    if (type == SARD_ANY) return DType::kUndefined;
    return type > 0 ? static_cast<DType>(type) : node.input_type(source_input(type));
  }

  void check_inputs(const NodeInfo& node) const {
    for (size_t index = 0; index < node.input_types.size(); ++index) {
      if (!node.has_input(index)) continue;
      const Type& given = node.input_types[index];
      SARD_REQUIRE(given.is_tensor(), "input {} is {}, but a custom operator takes tensors", index,
                   given);
      const DType wanted = resolve(definition_.inputs.type_at(index), node);
      SARD_REQUIRE(wanted == DType::kUndefined || wanted == given.element,
                   "input {} has elements of type {}, but the operator takes {}", index,
                   given.element, wanted);
    }
  }

  void create(const NodeInfo& node) {
    Kernel kernel(Kernel::Stage::kCreate, definition_, attributes_, node.input_types.size(),
                  node.output_count);
    std::vector<Tensor> inputs(node.input_types.size());
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (!node.has_input(index)) continue;
      inputs[index].describe(node.input_type(index), {0});
      kernel.set_input(index, inputs[index]);
    }
    for (size_t index = 0; index < kernel.outputs().size(); ++index) {
      kernel.outputs()[index].type = resolve(definition_.outputs.type_at(index), node);
      kernel.outputs()[index].present = index < node.output_count;
    }
    if (definition_.op.create != nullptr) {
      const SardStatus status = call_user(kernel, definition_.op.create, &kernel.state);
      state_.reset(kernel.state);
      kernel.finish(status);
    }
    for (const Kernel::Output& output : kernel.outputs()) output_types_.push_back(output.type);
  }

  // The executor has given each output its type by now, those that the definition left open
  // included.
  std::shared_ptr<Kernel> bind(const RunContext& context) const {
    auto kernel = std::make_shared<Kernel>(Kernel::Stage::kCompute, definition_, attributes_,
                                           context.input_count(), context.output_count());
    kernel->state = state_.get();
    kernel->set_threads(context.threads());
    for (size_t index = 0; index < kernel->outputs().size(); ++index) {
      Kernel::Output& output = kernel->outputs()[index];
      output.tensor = context.optional_output(index);
      output.present = output.tensor != nullptr;
      output.type = output.present ? output.tensor->type() : output_types_[index];
    }
    return kernel;
  }

  const CustomDefinition& definition_;
  CustomAttributes attributes_;
  std::vector<DType> output_types_;  // undefined where the model decides
  std::unique_ptr<void, Destroyer> state_;
};

}  // namespace

std::unique_ptr<Operator> make_custom_operator(const NodeInfo& node) {
  return std::make_unique<CustomNode>(node);
}

}  // namespace sard::capi

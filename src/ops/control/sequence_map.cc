#include "base/charges.h"
#include "ops/control/bodies.h"

namespace sard::ops::sequence_map_op {

class SequenceMap final : public Operator {
 public:
  explicit SequenceMap(const NodeInfo& node) : body_(node.subgraph("body")) {}

  void infer(ShapeContext& context) const override {
    std::vector<ValueInfo> inputs;
    for (size_t index = 0; index < context.input_count(); ++index) {
      ValueInfo& input = inputs.emplace_back(context.info(index));
      if (input.type.sequence) input.shape.reset();
      input.type.sequence = false;
      SARD_REQUIRE(input.type.is_tensor(),
                   "input {} is {}, but must be a tensor or a sequence of them", index,
                   context.type(index));
    }
    const std::vector<ValueInfo> results = context.infer_subgraph(body_, inputs);
    SARD_REQUIRE(results.size() >= context.output_count(), "it has {} outputs, but its body has {}",
                 context.output_count(), results.size());
    for (size_t index = 0; index < context.output_count(); ++index) {
      const Type& type = results[index].type;
      SARD_REQUIRE(type.is_tensor(), "output {} of the body is {}, but must be a tensor", index,
                   type);
      context.set_type(index, {.element = type.element, .sequence = true});
    }
  }

  void run(RunContext& context) const override {
    const size_t length = context.input_value(0).items().size();
    for (size_t index = 1; index < context.input_count(); ++index) {
      const Value& input = context.input_value(index);
      SARD_REQUIRE(input.is_tensor() || input.items().size() == length,
                   "the sequences must have one length, but have {} and {}", length,
                   input.items().size());
    }
    Iterations iterations(context.subgraph(body_), context.input_count(), context.output_count(),
                          {});
    MemoryCharge descriptions;
    descriptions.add(checked_mul(static_cast<int64_t>(length),
                                 static_cast<int64_t>(context.output_count()), sizeof(Value)));
    std::vector<std::vector<Value>> outputs(context.output_count());
    for (std::vector<Value>& items : outputs) items.reserve(length);
    for (size_t position = 0; position < length; ++position) {
      for (size_t index = 0; index < context.input_count(); ++index) {
        const Value& input = context.input_value(index);
        iterations.set_input(index, input.is_tensor() ? input : input.items()[position]);
      }
      const std::span<const Value> results = iterations.run();
      for (size_t index = 0; index < outputs.size(); ++index)
        outputs[index].push_back(results[index]);
    }
    descriptions = {};  // The sequences count them from here on.
    for (size_t index = 0; index < outputs.size(); ++index) {
      context.set_output(index, Value::sequence(std::move(outputs[index])));
    }
  }

 private:
  size_t body_;
};

SARD_OPERATORS(
    {.name = "SequenceMap",
     .since = 17,
     .signature = "input_sequence:seq(T), additional_inputs?...:any -> out_sequence...:any",
     .types = {{{"T", kAllTypes}}},
     .attributes = "body:graph",
     .traits = kDynamicOutputs,
     .create = make<SequenceMap>})

}  // namespace sard::ops::sequence_map_op

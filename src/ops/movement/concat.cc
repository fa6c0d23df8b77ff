#include "ops/movement/movement_attributes.h"
#include "ops/movement/pieces.h"
#include "registry/operator.h"

namespace sard::ops::concat_op {

class Concat final : public Operator {
 public:
  explicit Concat(const NodeInfo& node) : axis_(concat_axis(node)) {}

  void infer(ShapeContext& context) const override {
    size_t first = 0;
    while (first + 1 < context.input_count() && !context.has_shape(first)) ++first;
    Dims output = context.shape(first);
    const int joined = normalize_axis(axis_, output.rank());
    for (size_t index = 0; index < context.input_count(); ++index) {
      if (index == first) continue;
      const Dims input = context.shape(index, output.rank(), "every input");
      for (int axis = 0; axis < output.rank(); ++axis) {
        output[axis] = axis == joined ? output[axis] + input[axis]
                                      : unify(output[axis], input[axis],
                                              "the inputs' dimensions off the joined axis");
      }
    }
    context.set_shape(0, output);
  }

  void prepare(PrepareContext& context) const override {
    const int axis = normalize_axis(axis_, context.output(0).rank());
    auto& pieces = context.state<Pieces>();
    pieces.plan(context.output(0), axis);
    for (size_t index = 0; index < context.input_count(); ++index) {
      pieces.add(index, context.input(index).dim(axis));
    }
  }

  void run(RunContext& context) const override {
    context.state<Pieces>().join([&](size_t index) { return context.input(index).bytes(); },
                                 context.output(0), context.threads());
  }

 private:
  int64_t axis_;
};

SARD_OPERATORS({.name = "Concat",
                .signature = "inputs...:T -> concat_result:T",
                .types = {{{"T", kAllTypes}}},
                .attributes = "axis:int",
                .create = make<Concat>})

}  // namespace sard::ops::concat_op

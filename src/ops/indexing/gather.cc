#include "ops/indexing/gather_attributes.h"
#include "ops/indexing/indices.h"
#include "registry/operator.h"

namespace sard::ops::gather_op {

class Gather final : public Operator {
 public:
  explicit Gather(const NodeInfo& node) : axis_(gathered_axis(node)) {}

  void infer(ShapeContext& context) const override {
    const Dims data = context.shape(0);
    const int axis = normalize_axis(axis_, data.rank());
    Dims output = data.slice(0, axis);
    output.append(context.shape(1));
    output.append(data.from(axis + 1));
    context.set_shape(0, output);
  }

  void prepare(PrepareContext& context) const override {
    const Tensor& data = context.input(0);
    context.state<Plan>() = {Lines::along(data.shape(), axis_),
                             context.reserve<int64_t>(context.input(1).size())};
  }

  void run(RunContext& context) const override {
    const Plan& plan = context.state<Plan>();
    const Tensor& indices = context.input(1);
    int64_t* positions = context.scratch(plan.positions);
    check_indices(indices, plan.split.length, positions);
    take_slices(context.input(0), plan.split, {positions, positions + indices.size()},
                context.output(0), context.threads());
  }

 private:
  struct Plan {
    Lines split;
    Scratch<int64_t> positions;
  };

  int64_t axis_;
};

SARD_OPERATORS({.name = "Gather",
                .signature = "data:T, indices:Tind -> output:T",
                .types = {{{"T", kAllTypes}, {"Tind", kIndexTypes}}},
                .attributes = "axis:int",
                .create = make<Gather>})

}  // namespace sard::ops::gather_op

#include "ops/indexing/gather_attributes.h"
#include "ops/indexing/indices.h"
#include "registry/operator.h"

namespace sard::ops::gather_nd_op {

class GatherNd final : public Operator {
 public:
  explicit GatherNd(const NodeInfo& node) : batch_axes_(gather_batch_axes(node)) {}

  void infer(ShapeContext& context) const override {
    context.set_shape(0, selected_by_tuples(context.shape(0), context.shape(1), batch_axes_));
  }

  void prepare(PrepareContext& context) const override {
    const Tensor& indices = context.input(1);
    const int64_t tuples = product(indices.shape(), 0, indices.rank() - 1);
    Plan& plan = context.state<Plan>();
    plan.tuples = tuples;
    plan.split.outer = 1;
    plan.split.inner = context.output(0).size() / tuples;
    plan.positions = context.reserve<int64_t>(tuples);
  }

  void run(RunContext& context) const override {
    const Plan& plan = context.state<Plan>();
    const std::span<int64_t> positions(context.scratch(plan.positions), plan.tuples);
    const Tensor& data = context.input(0);
    locate_tuples(data.shape(), context.input(1), static_cast<int>(batch_axes_), positions);
    take_slices(data, plan.split, positions, context.output(0), context.threads());
  }

 private:
  struct Plan {
    int64_t tuples = 0;
    Lines split;
    Scratch<int64_t> positions;
  };

  int64_t batch_axes_;
};

SARD_OPERATORS({.name = "GatherND",
                .since = 11,
                .signature = "data:T, indices:Tind -> output:T",
                .types = {{{"T", kAllTypes}, {"Tind", kIndexTypes}}},
                .attributes = "batch_dims:int",
                .create = make<GatherNd>})

}  // namespace sard::ops::gather_nd_op

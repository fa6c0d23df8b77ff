#include "ops/indexing/indices.h"
#include "ops/indexing/scattering.h"

namespace sard::ops::scatter_nd_op {

class ScatterNd final : public ScatterOperator {
 public:
  explicit ScatterNd(const NodeInfo& node) : ScatterOperator(node, 2) {}

  void infer(ShapeContext& context) const override {
    context.set_shape(0, context.shape(0));
    const Dims selected = selected_by_tuples(context.shape(0), context.shape(1), 0);
    SARD_REQUIRE(may_be_equal(selected, context.shape(2)), "updates must have shape {}, but has {}",
                 selected, context.shape(2));
  }

 private:
  int64_t slice_count(const CallView& context) const override {
    const Shape& indices = context.input(1).shape();
    return product(indices, 0, indices.rank() - 1);
  }

  void locate(const CallView& context, std::span<int64_t> positions) const override {
    locate_tuples(context.input(0).shape(), context.input(1), 0, positions);
  }
};

SARD_OPERATORS({.name = "ScatterND",
                .since = 11,
                .signature = "data:T, indices:Tind, updates:T -> output:T",
                .types = {{{"T", kAllTypes}, {"Tind", kIndexTypes}}},
                .attributes = "reduction:string",
                .traits = kInPlace,
                .create = make<ScatterNd>})

}  // namespace sard::ops::scatter_nd_op

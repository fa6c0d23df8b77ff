#include "ops/indexing/indices.h"
#include "ops/indexing/scattering.h"

namespace sard::ops::scatter_elements_op {

class ScatterElements final : public ScatterOperator {
 public:
  explicit ScatterElements(const NodeInfo& node)
      : ScatterOperator(node, 2), axis_(node.attributes.get_int("axis", 0)) {}

  void infer(ShapeContext& context) const override {
    context.set_shape(0, context.shape(0));
    const Dims indices = context.shape(1);
    check_element_indices(context.shape(0), indices, axis_);
    SARD_REQUIRE(may_be_equal(indices, context.shape(2)),
                 "updates must have the shape of indices, {}, but has {}", indices,
                 context.shape(2));
  }

 private:
  int64_t slice_count(const CallView& context) const override { return context.input(1).size(); }

  void locate(const CallView& context, std::span<int64_t> positions) const override {
    const Shape& data = context.input(0).shape();
    const Tensor& indices = context.input(1);
    dispatch<int64_t, int32_t>(indices.type(), [&]<class Index>() {
      const auto locate_run = [&](const IndexRun run) {
        const Index* index = indices.data<Index>() + run.first;
        int64_t* position = positions.data() + run.first;
        for (int64_t at = 0; at < run.count; ++at) position[at] = run.position(at, index[at]);
      };
      for_each_index_run(data, indices.shape(), normalize_axis(axis_, data.rank()), 0,
                         indices.size(), locate_run);
    });
  }

  int64_t axis_;
};

SARD_OPERATORS({.name = "Scatter",
                .since = 9,
                .signature = "data:T, indices:Tind, updates:T -> output:T",
                .types = {{{"T", kAllTypes}, {"Tind", kIndexTypes}}},
                .attributes = "axis:int",
                .traits = kInPlace,
                .create = make<ScatterElements>},
               {.name = "ScatterElements",
                .since = 11,
                .signature = "data:T, indices:Tind, updates:T -> output:T",
                .types = {{{"T", kAllTypes}, {"Tind", kIndexTypes}}},
                .attributes = "axis:int, reduction:string",
                .traits = kInPlace,
                .create = make<ScatterElements>})

}  // namespace sard::ops::scatter_elements_op

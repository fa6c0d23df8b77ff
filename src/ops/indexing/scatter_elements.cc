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
    locate_elements(data, context.input(1), normalize_axis(axis_, data.rank()), 0, positions);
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

#include <algorithm>

#include "ops/common/integer_list.h"
#include "registry/operator.h"

namespace sard::ops::unsqueeze_op {

class Unsqueeze final : public ViewOperator {
 public:
  explicit Unsqueeze(const NodeInfo& node) : axes_(node.attributes.get_ints("axes")) {
    SARD_REQUIRE(node.has_input(1) || node.attributes.has("axes"), "attribute 'axes' is required");
  }

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(0);
    const std::optional<IntegerList> listed = known_list(context, 1, axes_);
    const int64_t rank = shape.rank() + (listed ? listed->size() : context.dims(1).rank());
    if (rank > kMaxRank) fail_rank_limit(rank);
    if (!listed) return context.set_shape(0, Dims::filled(rank, Dim()));
    Shape axes = distinct_axes(*listed, static_cast<int>(rank));
    std::sort(axes.begin(), axes.end());
    for (const int64_t axis : axes) shape.insert(static_cast<int>(axis), 1);
    context.set_shape(0, shape);
  }

 private:
  Ints axes_;
};

SARD_OPERATORS({.name = "Unsqueeze",
                .signature = "data:T -> expanded:T",
                .types = {{{"T", kAllTypes}}},
                .attributes = "axes:ints",
                .traits = kView,
                .create = make<Unsqueeze>},
               {.name = "Unsqueeze",
                .since = 13,
                .signature = "data:T, axes:int64 -> expanded:T",
                .types = {{{"T", kAllTypes}}},
                .shape_inputs = inputs_at(1),
                .traits = kView,
                .create = make<Unsqueeze>})

}  // namespace sard::ops::unsqueeze_op

#include "ops/ml/ml_attributes.h"

namespace sard::ops::zip_map_op {

class ZipMap final : public Operator {
 public:
  explicit ZipMap(const NodeInfo& node)
      : keys_(required_list(node.attributes, {"classlabels_int64s", "classlabels_strings"})) {
    SARD_REQUIRE(keys_.size() > 0, "there must be at least one class label");
  }

  void infer(ShapeContext& context) const override {
    context.set_type(0, {.element = DType::kFloat32, .key = keys_.type(), .sequence = true});
    check(context.shape(0));
  }

  // The maps share one copy of the keys, and one of the scores.
  void run(RunContext& context) const override {
    check(to_dims(context.input(0).shape()));
    Tensor scores = context.input(0).clone();
    scores.describe(scores.type(), {scores.size() / keys_.size(), keys_.size()});
    context.set_output(0, Value::map_rows(keys_, std::move(scores)));
  }

 private:
  void check(const Dims& shape) const {
    SARD_REQUIRE((shape.rank() == 1 || shape.rank() == 2) && shape.back().may_be(keys_.size()),
                 "X must have shape [N, {0}] or [{0}], one column per label, but has {1}",
                 keys_.size(), shape);
  }

  Tensor keys_;
};

SARD_OPERATORS({.name = "ZipMap",
                .domain = kMlDomain,
                .signature = "X:float -> Z:seq(map(K,float))",
                .types = {{{"K", DType::kString | DType::kInt64}}},
                .attributes = "classlabels_int64s:ints, classlabels_strings:strings",
                .create = make<ZipMap>})

}  // namespace sard::ops::zip_map_op

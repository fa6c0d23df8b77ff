#include <algorithm>

#include "registry/operator.h"

namespace sard::ops::shape_op {

class ShapeOf final : public Operator {
 public:
  explicit ShapeOf(const NodeInfo& node)
      : start_(node.attributes.get_int("start", 0)),
        end_(node.attributes.get_int("end", kMaxRank)) {}

  void infer(ShapeContext& context) const override {
    if (!context.has_shape(0)) return context.set_shape(0, {Dim()});
    const int rank = context.shape(0).rank();
    context.set_shape(0, {std::max<int64_t>(clamped(end_, rank) - clamped(start_, rank), 0)});
  }

  void run(RunContext& context) const override {
    const Shape& shape = context.input(0).shape();
    Tensor& output = context.output(0);
    std::copy_n(shape.begin() + clamped(start_, shape.rank()), output.size(),
                output.data<int64_t>());
  }

 private:
  static int64_t clamped(int64_t axis, int rank) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  }

  int64_t start_;
  int64_t end_;
};

SARD_OPERATORS({.name = "Shape",
                .signature = "data:T -> shape:int64",
                .types = {{{"T", kAllTypes}}},
                .attributes = "start:int, end:int",
                .traits = kReadsShapesOnly,
                .create = make<ShapeOf>})

}  // namespace sard::ops::shape_op

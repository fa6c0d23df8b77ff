#include <algorithm>
#include <optional>

#include "ops/indexing/indices.h"
#include "registry/operator.h"

namespace sard::ops::compress_op {

class Compress final : public Operator {
 public:
  explicit Compress(const NodeInfo& node) {
    if (node.attributes.has("axis")) axis_ = node.attributes.get_int("axis");
  }

  void infer(ShapeContext& context) const override {
    Dims shape = axis_ ? context.shape(0) : Dims{Dim()};
    shape[normalize_axis(axis_.value_or(0), shape.rank())] = Dim();
    context.set_shape(0, shape);
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    const Tensor& condition = context.input(1);
    SARD_REQUIRE(condition.rank() == 1, "condition must have rank 1, but has shape {}",
                 condition.shape());
    Shape shape = axis_ ? input.shape() : Shape{input.size()};
    const int axis = normalize_axis(axis_.value_or(0), shape.rank());
    const Lines split = Lines::along(shape, axis);
    const Array<int64_t> positions(condition.size());
    int64_t count = 0;
    for (int64_t at = 0; at < positions.size(); ++at) {
      positions[count] = at;
      count += condition.data<uint8_t>()[at] != 0 ? 1 : 0;
    }
    if (count > 0) checked_index(positions[count - 1], split.length);
    shape[axis] = count;
    take_slices(input, split, {positions.data(), positions.data() + count},
                context.allocate_output(0, input.type(), shape), context.threads());
  }

 private:
  std::optional<int64_t> axis_;
};

SARD_OPERATORS({.name = "Compress",
                .since = 9,
                .signature = "input:T, condition:bool -> output:T",
                .types = {{{"T", kAllTypes}}},
                .attributes = "axis:int",
                .traits = kDynamicOutputs,
                .create = make<Compress>})

}  // namespace sard::ops::compress_op

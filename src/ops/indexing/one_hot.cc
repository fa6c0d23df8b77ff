#include <algorithm>

#include "ops/common/element_width.h"
#include "ops/indexing/indices.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::one_hot_op {

class OneHot final : public Operator {
 public:
  explicit OneHot(const NodeInfo& node)
      : axis_(node.attributes.get_int("axis", -1)),
        // A uint64 that reads as negative is too large.
        counts_from_end_(node.opset >= 11 && node.input_type(0) != DType::kUint64) {}

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(0);
    const int axis = normalize_axis(axis_, shape.rank() + 1);
    shape.insert(axis, depth(context));
    context.set_shape(0, shape);
    SARD_REQUIRE(product(context.shape(2)).may_be(2),
                 "values must hold an off value and an on value, but has shape {}",
                 context.shape(2));
  }

  void prepare(PrepareContext& context) const override {
    const Shape& shape = context.output(0).shape();
    context.state<Plan>() = {Lines::along(shape, axis_),
                             context.reserve<int64_t>(context.input(0).size())};
  }

  void run(RunContext& context) const override {
    const Plan& plan = context.state<Plan>();
    const Tensor& given = context.input(0);
    int64_t* indices = context.scratch(plan.indices);
    convert_elements(given.type(), given.bytes(), DType::kInt64, indices, given.size());
    const int64_t depth = plan.split.length;
    const int64_t inner = plan.split.inner;
    const int64_t block = depth * inner;
    const auto fill_blocks = [&](int64_t first, int64_t last) {
      dispatch_width(context.output(0).type(), [&]<class T>() {
        const T* values = context.input(2).data<T>();
        T* output = context.output(0).data<T>();
        std::fill(output + first * block, output + last * block, values[0]);
        for (int64_t outer = first; outer < last; ++outer) {
          for (int64_t at = 0; at < inner; ++at) {
            int64_t index = indices[outer * inner + at];
            if (index < 0 && counts_from_end_) index += depth;
            if (index >= 0 && index < depth) output[outer * block + index * inner + at] = values[1];
          }
        }
      });
    };
    context.threads().for_range(plan.split.outer, rows_per_task(block), fill_blocks);
  }

 private:
  struct Plan {
    Lines split;
    Scratch<int64_t> indices;
  };

  static Dim depth(const ShapeContext& context) {
    try {
      const int64_t depth = to_integer(converted(context.value(1), DType::kInt64), "depth");
      SARD_REQUIRE(depth >= 0, "depth is {}, but must not be negative", depth);
      return depth;
    } catch (const Undetermined&) {
      return {};
    }
  }

  int64_t axis_;
  bool counts_from_end_;
};

SARD_OPERATORS({.name = "OneHot",
                .since = 9,
                .signature = "indices:T1, depth:T2, values:T3 -> output:T3",
                .types = {{{"T1", kNumberTypes}, {"T2", kNumberTypes}, {"T3", kAllTypes}}},
                .attributes = "axis:int",
                .shape_inputs = inputs_at(1),
                .create = make<OneHot>})

}  // namespace sard::ops::one_hot_op

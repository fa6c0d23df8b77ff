#include "ops/common/strided_copy.h"
#include "ops/sequence/positions.h"

namespace sard::ops::concat_from_sequence_op {

class ConcatFromSequence final : public SequenceOperator {
 public:
  explicit ConcatFromSequence(const NodeInfo& node)
      : axis_(node.attributes.get_int("axis")), new_axis_(node.attributes.get_flag("new_axis")) {}

  void run(RunContext& context) const override {
    const std::span<const Value> items = context.input_value(0).items();
    SARD_REQUIRE(!items.empty(), "an empty sequence cannot be concatenated");
    const Tensor& first = items[0].tensor();
    const int axis = normalize_axis(axis_, first.rank() + (new_axis_ ? 1 : 0));
    Tensor& output = context.allocate_output(0, first.type(), joined_shape(items, axis));
    if (output.size() == 0) return;
    const int64_t rows = product(output.shape(), 0, axis);
    std::byte* to = output.bytes();
    for (const Value& item : items) {
      const int64_t length = item.tensor().size() / rows;
      copy_rows(first.type(), item.tensor().bytes(), length, to, output.size() / rows, rows, length,
                context.threads());
      to += length * element_size(first.type());
    }
  }

 private:
  Shape joined_shape(std::span<const Value> items, int axis) const {
    const Shape& first = items[0].tensor().shape();
    int64_t total = 0;
    for (const Value& item : items) {
      Shape shape = item.tensor().shape();
      if (!new_axis_ && shape.rank() == first.rank()) {
        total = checked_add(total, std::exchange(shape[axis], first[axis]));
      }
      SARD_REQUIRE(shape == first, "shapes {} and {} cannot be joined along axis {}", first,
                   item.tensor().shape(), axis_);
    }
    Shape joined = first;
    if (new_axis_) {
      joined.insert(axis, std::ssize(items));
    } else {
      joined[axis] = total;
    }
    return joined;
  }

  int64_t axis_;
  bool new_axis_;
};

SARD_OPERATORS({.name = "ConcatFromSequence",
                .since = 11,
                .signature = "input_sequence:seq(T) -> concat_result:T",
                .types = {{{"T", kAllTypes}}},
                .attributes = "axis:int, new_axis:int",
                .create = make<ConcatFromSequence>})

}  // namespace sard::ops::concat_from_sequence_op

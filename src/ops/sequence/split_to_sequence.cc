#include "base/charges.h"
#include "base/work_meter.h"
#include "ops/common/integer_list.h"
#include "ops/common/strided_copy.h"
#include "ops/sequence/positions.h"

namespace sard::ops::split_to_sequence_op {

class SplitToSequence final : public SequenceOperator {
 public:
  explicit SplitToSequence(const NodeInfo& node)
      : axis_(node.attributes.get_int("axis", 0)),
        drops_axis_(!node.has_input(1) && !node.attributes.get_flag("keepdims", true)) {}

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    const int axis = normalize_axis(axis_, input.rank());
    const Array<int64_t> lengths = part_lengths(context.optional_input(1), input.dim(axis));
    const int64_t rows = product(input.shape(), 0, axis);
    const int64_t inner = product(input.shape(), axis + 1, input.rank());
    // An empty tensor can have any number of parts, so their descriptions must fit the budget too.
    MemoryCharge descriptions;
    descriptions.add(checked_mul(lengths.size(), sizeof(Value)));
    WorkMeter meter;
    std::vector<Value> parts;
    parts.reserve(lengths.size());
    const std::byte* from = input.bytes();
    for (const int64_t length : lengths) {
      meter.add(sizeof(Value));
      Shape shape = input.shape();
      shape[axis] = length;
      if (drops_axis_) shape.erase(axis);
      Tensor& part = parts.emplace_back(Tensor(input.type(), shape)).tensor();
      if (part.size() == 0) continue;
      copy_rows(input.type(), from, input.dim(axis) * inner, part.bytes(), length * inner, rows,
                length * inner, context.threads());
      from += length * inner * element_size(input.type());
    }
    descriptions = {};  // The sequence counts them from here on.
    context.set_output(0, Value::sequence(std::move(parts)));
  }

 private:
  static Array<int64_t> part_lengths(const Tensor* split, int64_t total) {
    if (split == nullptr || split->rank() == 0) {
      const int64_t length = split != nullptr ? to_integer(*split, "split") : 1;
      SARD_REQUIRE(length > 0, "split is {}, but must be positive", length);
      Array<int64_t> lengths(ceil_div(total, length), length);
      if (total % length != 0) lengths[lengths.size() - 1] = total % length;
      return lengths;
    }
    SARD_REQUIRE(split->rank() == 1, "split must be a scalar or a list, but has shape {}",
                 split->shape());
    const IntegerList given(*split);
    Array<int64_t> lengths(given.size());
    int64_t sum = 0;
    for (int64_t index = 0; index < given.size(); ++index) {
      lengths[index] = given[index];
      SARD_REQUIRE(lengths[index] >= 0, "split holds the negative length {}", lengths[index]);
      sum = checked_add(sum, lengths[index]);
    }
    SARD_REQUIRE(sum == total, "the lengths in split add up to {}, but the axis has {}", sum,
                 total);
    return lengths;
  }

  int64_t axis_;
  bool drops_axis_;
};

SARD_OPERATORS({.name = "SplitToSequence",
                .since = 11,
                .signature = "input:T, split?:I -> output_sequence:seq(T)",
                .types = {{{"T", kAllTypes}, {"I", kIndexTypes}}},
                .attributes = "axis:int, keepdims:int",
                .create = make<SplitToSequence>})

}  // namespace sard::ops::split_to_sequence_op

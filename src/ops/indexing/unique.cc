#include <algorithm>
#include <numeric>
#include <optional>

#include "ops/indexing/indices.h"
#include "ops/indexing/ordering.h"
#include "registry/operator.h"

namespace sard::ops::unique_op {

// Each item's rank among the distinct items, by the given order.
Array<uint64_t> rank_items(int64_t count, FunctionRef<bool(int64_t, int64_t)> less) {
  const Array<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), less);
  Array<uint64_t> ranks(count);
  uint64_t rank = 0;
  for (int64_t at = 0; at < count; ++at) {
    if (at > 0 && less(order[at - 1], order[at])) ++rank;
    ranks[order[at]] = rank;
  }
  return ranks;
}

// One key for each element, or two for a complex one.
Array<uint64_t> element_keys(const Tensor& input) {
  if (input.type() == DType::kString) {
    const auto* texts = input.data<std::string>();
    return rank_items(input.size(),
                      [&](int64_t left, int64_t right) { return texts[left] < texts[right]; });
  }
  const DType part = input.type() == DType::kComplex64    ? DType::kFloat32
                     : input.type() == DType::kComplex128 ? DType::kFloat64
                     : input.type() == DType::kBool       ? DType::kUint8
                                                          : input.type();
  Array<uint64_t> keys(input.byte_size() / element_size(part));
  dispatch<float, double, int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>(
      part, [&]<class T>() {
        std::transform(input.data<T>(), input.data<T>() + keys.size(), keys.begin(), order_key<T>);
      });
  return keys;
}

// One key for each slice along the axis.
Array<uint64_t> slice_keys(const Tensor& input, const Lines& split) {
  if (input.size() == 0) return {split.length, 0};
  Array<uint64_t> keys = element_keys(input);
  if (keys.size() == split.length) return keys;
  const int64_t inner = keys.size() / (split.outer * split.length);
  return rank_items(split.length, [&](int64_t left, int64_t right) {
    for (int64_t outer = 0; outer < split.outer; ++outer) {
      const uint64_t* block = keys.data() + outer * split.length * inner;
      const uint64_t* end = block + (left + 1) * inner;
      const auto differing = std::mismatch(end - inner, end, block + right * inner);
      if (differing.first != end) return *differing.first < *differing.second;
    }
    return false;
  });
}

// The slices that are equal to one another.
struct Group {
  const KeyedIndex* members;  // in the order of their indices
  int64_t count;
};

class Unique final : public Operator {
 public:
  explicit Unique(const NodeInfo& node) : sorted_(node.attributes.get_flag("sorted", true)) {
    if (node.attributes.has("axis")) axis_ = node.attributes.get_int("axis");
  }

  void infer(ShapeContext& context) const override {
    for (const size_t output : {1, 2, 3}) context.set_shape(output, {Dim()});
    Dims shape = axis_ ? context.shape(0) : Dims{Dim()};
    shape[normalize_axis(axis_.value_or(0), shape.rank())] = Dim();
    context.set_shape(0, shape);
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    Shape shape = axis_ ? input.shape() : Shape{input.size()};
    const int axis = normalize_axis(axis_.value_or(0), shape.rank());
    const Lines split = Lines::along(shape, axis);
    const Array<uint64_t> keys = slice_keys(input, split);
    const Array<KeyedIndex> entries(checked_mul(split.length, 2));
    for (int64_t at = 0; at < split.length; ++at) entries[at] = {keys[at], at};
    KeyedIndex* const spare = entries.data() + split.length;
    const Array<Group> groups(split.length);
    int64_t count = 0;
    for (const KeyedIndex& entry : sort_by_key({entries.data(), spare}, spare)) {
      if (count == 0 || groups[count - 1].members->key != entry.key) groups[count++] = {&entry, 0};
      ++groups[count - 1].count;
    }
    if (!sorted_) {
      std::sort(groups.begin(), groups.begin() + count, [](const Group& left, const Group& right) {
        return left.members->index < right.members->index;
      });
    }

    Tensor firsts(DType::kInt64, {count});
    Tensor inverse(DType::kInt64, {split.length});
    Tensor counts(DType::kInt64, {count});
    for (int64_t index = 0; index < count; ++index) {
      const Group& group = groups[index];
      firsts.data<int64_t>()[index] = group.members->index;
      counts.data<int64_t>()[index] = group.count;
      for (const KeyedIndex& member : std::span(group.members, group.count)) {
        inverse.data<int64_t>()[member.index] = index;
      }
    }
    shape[axis] = count;
    Tensor distinct(input.type(), shape);
    take_slices(input, split, firsts.elements<int64_t>(), distinct, context.threads());
    context.set_output(0, distinct);
    context.set_output(1, firsts);
    context.set_output(2, inverse);
    context.set_output(3, counts);
  }

 private:
  std::optional<int64_t> axis_;
  bool sorted_;
};

SARD_OPERATORS({.name = "Unique",
                .since = 11,
                .signature = "X:T -> Y:T, indices?:int64, inverse_indices?:int64, counts?:int64",
                .types = {{{"T", kNumberTypes | kComplexTypes | DType::kBool | DType::kString}}},
                .attributes = "axis:int, sorted:int",
                .traits = kDynamicOutputs | kWidensHalves,
                .create = make<Unique>})

}  // namespace sard::ops::unique_op

#include <algorithm>

#include "ops/common/integer_list.h"
#include "ops/movement/movement_attributes.h"
#include "ops/movement/pieces.h"
#include "registry/operator.h"

namespace sard::ops::split_op {

class Split final : public Operator {
 public:
  explicit Split(const NodeInfo& node)
      : axis_(split_axis(node)),
        lengths_(node.attributes.get_ints("split")),
        parts_(node.attributes.get_int("num_outputs", node.output_count)),
        last_may_be_shorter_(node.attributes.has("num_outputs")) {
    SARD_REQUIRE(parts_ >= std::max<int64_t>(node.output_count, 1),
                 "num_outputs is {}, but the node has {} outputs", parts_, node.output_count);
    SARD_REQUIRE(!last_may_be_shorter_ || !node.has_input(1),
                 "give either input 'split' or attribute 'num_outputs', not both");
  }

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(0);
    const int axis = normalize_axis(axis_, shape.rank());
    const Dim whole = shape[axis];
    const std::optional<IntegerList> lengths = known_list(context, 1, lengths_);
    if (lengths) check(*lengths, whole, context.output_count());
    for (size_t index = 0; index < context.output_count(); ++index) {
      const bool known = lengths && (!lengths->empty() || whole.known());
      shape[axis] = known ? Dim(length(*lengths, whole, index)) : Dim();
      context.set_shape(index, shape);
    }
  }

  void prepare(PrepareContext& context) const override {
    const Tensor& input = context.input(0);
    const int axis = normalize_axis(axis_, input.rank());
    const IntegerList lengths = given_list(context, 1, lengths_);
    auto& pieces = context.state<Pieces>();
    pieces.plan(input, axis);
    for (size_t index = 0; index < context.output_count(); ++index) {
      if (context.has_output(index)) {
        pieces.add(index, context.output(index).dim(axis));
      } else {
        pieces.skip(length(lengths, input.dim(axis), index));
      }
    }
  }

  void run(RunContext& context) const override {
    context.state<Pieces>().split(
        context.input(0), [&](size_t index) { return context.output(index).bytes(); },
        context.threads());
  }

 private:
  void check(IntegerList lengths, Dim whole, size_t outputs) const {
    if (lengths.empty()) {
      SARD_REQUIRE(last_may_be_shorter_ || !whole.known() || whole.value() % parts_ == 0,
                   "a length of {} cannot be split into {} equal parts", whole, parts_);
      return;
    }
    SARD_REQUIRE(lengths.size() >= static_cast<int64_t>(outputs),
                 "split has {} entries, but the node has {} outputs", lengths.size(), outputs);
    int64_t sum = 0;
    for (int64_t index = 0; index < lengths.size(); ++index) {
      SARD_REQUIRE(lengths[index] >= 0, "split has a negative entry, {}", lengths[index]);
      sum = checked_add(sum, lengths[index]);
    }
    SARD_REQUIRE(whole.may_be(sum), "split adds up to {}, but the axis has length {}", sum, whole);
  }

  int64_t length(IntegerList lengths, Dim whole, size_t index) const {
    const auto part = static_cast<int64_t>(index);
    if (!lengths.empty()) return lengths[part];
    const int64_t usual = ceil_div(whole.value(), parts_);
    return std::clamp<int64_t>(whole.value() - checked_mul(part, usual), 0, usual);
  }

  int64_t axis_;
  Ints lengths_;
  int64_t parts_;
  bool last_may_be_shorter_;
};

SARD_OPERATORS({.name = "Split",
                .signature = "input:T, split?:T -> outputs...:T",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "axis:int, split:ints",
                .shape_inputs = inputs_at(1),
                .traits = kWidensHalves,
                .create = make<Split>},
               {.name = "Split",
                .since = 2,
                .signature = "input:T -> outputs...:T",
                .types = {{{"T", kAllTypes}}},
                .attributes = "axis:int, split:ints",
                .create = make<Split>},
               {.name = "Split",
                .since = 13,
                .signature = "input:T, split?:int64 -> outputs...:T",
                .types = {{{"T", kAllTypes}}},
                .attributes = "axis:int, num_outputs:int",
                .shape_inputs = inputs_at(1),
                .create = make<Split>})

}  // namespace sard::ops::split_op

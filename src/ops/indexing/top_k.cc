#include <algorithm>

#include "ops/common/integer_list.h"
#include "ops/indexing/selection.h"
#include "registry/operator.h"

namespace sard::ops::top_k_op {

// The results are sorted even where `sorted` is 0, which leaves their order open.
class TopK final : public Operator {
 public:
  explicit TopK(const NodeInfo& node)
      : axis_(node.attributes.get_int("axis", -1)),
        k_(node.has_input(1) ? Ints() : Ints{node.attributes.get_int("k")}),
        largest_(node.attributes.get_flag("largest", true)),
        select_(row_selector(node.input_type(0))) {}

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(0);
    Dim& length = shape[normalize_axis(axis_, shape.rank())];
    const Dims k =
        context.has_input(1) ? known_dims(context, 1).value_or(Dims{Dim()}) : Dims{k_[0]};
    SARD_REQUIRE(k.rank() == 1, "K must have one element, but has {}", k.rank());
    SARD_REQUIRE(
        !k[0].known() || (k[0].value() >= 0 && (!length.known() || k[0].value() <= length.value())),
        "k is {}, but must be between 0 and the axis's length, {}", k[0], length);
    length = k[0];
    context.set_shape(0, shape);
    context.set_shape(1, shape);
  }

  void prepare(PrepareContext& context) const override {
    const Tensor& input = context.input(0);
    Plan& plan = context.state<Plan>();
    const int axis = normalize_axis(axis_, input.rank());
    plan.selection = {given_list(context, 1, k_)[0], input.dim(axis),
                      product(input.shape(), axis + 1, input.rank()), largest_};
    plan.rows = input.size() / input.dim(axis);
    plan.entries_per_worker = plan.selection.entry_count();
    const int64_t workers = plan.rows > 1 ? context.threads().count() : 1;
    plan.entries = context.reserve<KeyedIndex>(checked_mul(workers, plan.entries_per_worker));
  }

  void run(RunContext& context) const override {
    const Plan& plan = context.state<Plan>();
    const int64_t grain = rows_per_task(plan.selection.length + 64 * plan.selection.k);
    context.threads().for_each(ceil_div(plan.rows, grain), [&](int64_t task, int worker) {
      run_rows(context, plan.selection, task * grain, std::min(plan.rows, (task + 1) * grain),
               context.scratch(plan.entries) + worker * plan.entries_per_worker);
    });
  }

 private:
  struct Plan {
    Selection selection;
    int64_t rows = 0;
    int64_t entries_per_worker = 0;
    Scratch<KeyedIndex> entries;
  };

  void run_rows(const RunContext& context, const Selection& selection, int64_t first, int64_t last,
                KeyedIndex* entries) const {
    const Tensor& input = context.input(0);
    Tensor* const values = context.optional_output(0);
    Tensor* const indices = context.optional_output(1);
    const int64_t width = element_size(input.type());
    int64_t matrix = first / selection.stride;
    int64_t column = first % selection.stride;
    for (int64_t row = first; row < last; ++row) {
      const int64_t from = matrix * selection.length * selection.stride + column;
      const int64_t to = matrix * selection.k * selection.stride + column;
      select_(selection, input.bytes() + from * width, entries,
              values != nullptr ? values->bytes() + to * width : nullptr,
              indices != nullptr ? indices->data<int64_t>() + to : nullptr);
      if (++column == selection.stride) {
        column = 0;
        ++matrix;
      }
    }
  }

  int64_t axis_;
  Ints k_;
  bool largest_;
  RowSelector select_;
};

SARD_OPERATORS({.name = "TopK",
                .signature = "X:T -> Values:T, Indices:int64",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "axis:int, k:int",
                .traits = kWidensHalves,
                .create = make<TopK>},
               {.name = "TopK",
                .since = 10,
                .signature = "X:T, K:int64 -> Values:T, Indices:int64",
                .types = {{{"T", kNumberTypes}}},
                .attributes = "axis:int, largest:int, sorted:int",
                .shape_inputs = inputs_at(1),
                .traits = kWidensHalves,
                .create = make<TopK>})

}  // namespace sard::ops::top_k_op

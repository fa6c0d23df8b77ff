#include <algorithm>

#include "registry/operator.h"

namespace sard::ops::reshape_op {

// What the axis of -1 must be for `target` to hold as many elements as `input`. Symbols that stand
// on both sides cancel.
Dim remaining_extent(const Dims& input, const Dims& target, int open_axis) {
  Dims symbols;
  int64_t elements = 1;
  for (const Dim dim : input) {
    if (dim.known()) {
      elements = checked_mul(elements, dim.value());
    } else {
      symbols.push_back(dim);
    }
  }
  int64_t others = 1;
  for (int axis = 0; axis < target.rank(); ++axis) {
    if (axis == open_axis) continue;
    const Dim dim = target[axis];
    if (dim.known()) {
      others = checked_mul(others, dim.value());
      continue;
    }
    const Dim* same = std::ranges::find_if(symbols, [dim](Dim symbol) { return symbol.is(dim); });
    if (same == symbols.end()) return {};
    symbols.erase(static_cast<int>(same - symbols.begin()));
  }
  SARD_REQUIRE(others > 0, "the -1 in shape {} cannot be worked out beside a dimension of 0",
               target);
  if (elements % others == 0) return product(symbols) * (elements / others);
  SARD_REQUIRE(!all_known(input), "cannot reshape {} to {}: {} elements do not divide by {}", input,
               target, elements, others);
  return {};
}

class Reshape final : public ViewOperator {
 public:
  explicit Reshape(const NodeInfo& node)
      : allow_zero_(node.attributes.get_flag("allowzero")),
        shape_(node.attributes.get_ints("shape").begin(), node.attributes.get_ints("shape").end()) {
  }

  void infer(ShapeContext& context) const override {
    Dims target = context.has_input(1) ? context.dims(1) : shape_;
    const bool ranked = context.has_shape(0);
    const Dims input = ranked ? context.shape(0) : Dims::filled(kMaxRank, Dim());
    int open_axis = -1;
    for (int axis = 0; axis < target.rank(); ++axis) {
      if (!target[axis].known()) continue;
      const int64_t extent = target[axis].value();
      SARD_REQUIRE(extent >= -1, "shape {} has a dimension below -1", target);
      if (extent == -1) {
        SARD_REQUIRE(open_axis < 0, "shape {} has more than one -1", target);
        open_axis = axis;
      } else if (extent == 0 && !allow_zero_) {
        SARD_REQUIRE(axis < input.rank(), "the 0 at position {} of shape {} has no axis to copy",
                     axis, target);
        target[axis] = input[axis];
      }
    }
    if (open_axis >= 0) {
      target[open_axis] = remaining_extent(input, target, open_axis);
    } else {
      SARD_REQUIRE(product(input).may_be(product(target)),
                   "cannot reshape {} to {}: they hold {} and {} elements", input, target,
                   product(input), product(target));
    }
    context.set_shape(0, target);
  }

 private:
  bool allow_zero_;
  Dims shape_;
};

SARD_OPERATORS({.name = "Reshape",
                .signature = "data:T -> reshaped:T",
                .types = {{{"T", kAllTypes}}},
                .attributes = "shape:ints",
                .traits = kView,
                .create = make<Reshape>},
               {.name = "Reshape",
                .since = 5,
                .signature = "data:T, shape:int64 -> reshaped:T",
                .types = {{{"T", kAllTypes}}},
                .attributes = "allowzero:int",
                .shape_inputs = inputs_at(1),
                .traits = kView,
                .create = make<Reshape>})

}  // namespace sard::ops::reshape_op

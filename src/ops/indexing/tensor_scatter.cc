#include "ops/indexing/scattering.h"

namespace sard::ops::tensor_scatter_op {

class TensorScatter final : public ScatterOperator {
 public:
  explicit TensorScatter(const NodeInfo& node)
      : ScatterOperator(node, 1),
        axis_(node.attributes.get_int("axis", -2)),
        mode_(node.attributes.get_choice<Mode>("mode", {"linear", "circular"})) {}

  void infer(ShapeContext& context) const override {
    const Dims cache = context.shape(0);
    context.set_shape(0, cache);
    const int axis = normalize_axis(axis_, cache.rank());
    SARD_REQUIRE(axis > 0, "axis must not be 0, the batch axis");
    Dims update = context.shape(1, cache.rank(), "update");
    const Dim steps = std::exchange(update[axis], cache[axis]);
    SARD_REQUIRE(may_be_equal(update, cache),
                 "update may differ from past_cache's shape, {}, on axis {} only", cache, axis);
    if (context.has_input(2)) {
      unify(context.shape(2, 1, "write_indices")[0], cache[0],
            "the batch sizes of write_indices and past_cache");
    }
    SARD_REQUIRE(steps.value() <= cache[axis].value(),
                 "update has {} steps, but past_cache has room for {}", steps, cache[axis]);
  }

 private:
  enum class Mode { kLinear, kCircular };

  int64_t slice_count(const CallView& context) const override {
    const Shape& update = context.input(1).shape();
    return product(update, 0, normalize_axis(axis_, update.rank()) + 1);
  }

  void locate(const CallView& context, std::span<int64_t> positions) const override {
    const Shape& update = context.input(1).shape();
    const int axis = normalize_axis(axis_, update.rank());
    const int64_t capacity = context.input(0).dim(axis);
    const int64_t steps = update[axis];
    const int64_t sequences = product(update, 1, axis);
    int64_t* position = positions.data();
    for (int64_t batch = 0; batch < update[0]; ++batch) {
      int64_t start = context.has_input(2) ? context.input(2).data<int64_t>()[batch] : 0;
      if (mode_ == Mode::kCircular) {
        start = (start % capacity + capacity) % capacity;
      } else {
        SARD_REQUIRE(start >= 0 && start <= capacity - steps,
                     "{} steps from write index {} do not fit a cache of length {}", steps, start,
                     capacity);
      }
      for (int64_t sequence = batch * sequences; sequence < (batch + 1) * sequences; ++sequence) {
        for (int64_t at = start; at < start + steps; ++at) {
          *position++ = sequence * capacity + (at < capacity ? at : at - capacity);
        }
      }
    }
  }

  int64_t axis_;
  Mode mode_;
};

SARD_OPERATORS({.name = "TensorScatter",
                .since = 24,
                .signature = "past_cache:T, update:T, write_indices?:int64 -> present_cache:T",
                .types = {{{"T", kAllTypes}}},
                .attributes = "axis:int, mode:string",
                .traits = kInPlace,
                .create = make<TensorScatter>})

}  // namespace sard::ops::tensor_scatter_op

#include <algorithm>
#include <limits>

#include "ops/common/integer_list.h"
#include "ops/common/strided_copy.h"

namespace sard::ops::slice_op {

enum Input : size_t { kData, kStarts, kEnds, kAxes, kSteps };

int64_t clamp_start(int64_t start, int64_t step, int64_t length) {
  return std::max<int64_t>(
      std::min(start < 0 ? start + length : start, step > 0 ? length : length - 1), 0);
}

Dim sliced_length(Dim length, Dim start, Dim end, Dim step) {
  SARD_REQUIRE(!step.is(0), "a step must not be 0");
  if (!length.known() || !start.known() || !end.known() || !step.known()) {
    const bool to_the_end = end.is(length) || end.is(std::numeric_limits<int64_t>::max());
    return start.is(0) && step.is(1) && to_the_end ? length : Dim();
  }
  const int64_t size = length.value();
  if (size == 0) return 0;
  const int64_t stride = step.value();
  const int64_t first = clamp_start(start.value(), stride, size);
  const int64_t bound = end.value() < 0 ? end.value() + size : end.value();
  if (stride > 0) return ceil_div(std::clamp(bound, first, size) - first, stride);
  const int64_t distance = first - std::clamp<int64_t>(bound, -1, first);
  return distance == 0 ? 0 : 1 - (distance - 1) / stride;
}

class Slice final : public StridedCopyOperator {
 public:
  explicit Slice(const NodeInfo& node)
      : starts_(node.attributes.get_ints("starts")),
        ends_(node.attributes.get_ints("ends")),
        axes_(node.attributes.get_ints("axes")) {
    SARD_REQUIRE(
        node.has_input(kStarts) || (node.attributes.has("starts") && node.attributes.has("ends")),
        "attributes 'starts' and 'ends' are required");
  }

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(kData);
    const std::optional<Dims> starts = bounds(context, kStarts, starts_);
    const std::optional<IntegerList> listed = known_list(context, kAxes, axes_);
    if (!listed || (listed->empty() && !starts)) {
      return context.set_shape(0, Dims::filled(shape.rank(), Dim()));
    }
    const Shape axes = sliced_axes(*listed, starts ? starts->rank() : 0, shape.rank());
    const auto entries = [&](const std::optional<Dims>& list, std::string_view name) {
      SARD_REQUIRE(!list || list->rank() == axes.rank(), "{} has {} entries for {} sliced axes",
                   name, list->rank(), axes.rank());
      return list ? *list : Dims::filled(axes.rank(), Dim());
    };
    const Dims first = entries(starts, "starts");
    const Dims last = entries(bounds(context, kEnds, ends_), "ends");
    const Dims steps = context.has_input(kSteps) ? entries(known_dims(context, kSteps), "steps")
                                                 : Dims::filled(axes.rank(), 1);
    for (int index = 0; index < axes.rank(); ++index) {
      Dim& length = shape[axes[index]];
      length = sliced_length(length, first[index], last[index], steps[index]);
    }
    context.set_shape(0, shape);
  }

  void prepare(PrepareContext& context) const override {
    const Tensor& data = context.input(kData);
    const Shape& sizes = context.output(0).shape();
    const IntegerList starts = given_list(context, kStarts, starts_);
    const IntegerList steps = given_list(context, kSteps);
    const Shape axes = sliced_axes(given_list(context, kAxes, axes_), starts.size(), data.rank());
    Shape strides = contiguous_strides(data.shape());
    int64_t offset = 0;
    for (int index = 0; index < axes.rank(); ++index) {
      const int64_t axis = axes[index];
      const int64_t step = steps.empty() ? 1 : steps[index];
      offset += clamp_start(starts[index], step, data.shape()[axis]) * strides[axis];
      if (sizes[axis] > 1) strides[axis] *= step;  // Otherwise, the step can be of any size.
    }
    context.state<StridedCopy>().plan(data.type(), sizes, strides, offset);
  }

 private:
  static std::optional<Dims> bounds(const ShapeContext& context, Input input,
                                    const Ints& attribute) {
    if (context.has_input(input)) return known_dims(context, input);
    return Dims(attribute.begin(), attribute.end());
  }

  static Shape sliced_axes(IntegerList listed, int64_t bound_count, int rank) {
    if (!listed.empty()) return distinct_axes(listed, rank);
    SARD_REQUIRE(bound_count <= rank, "starts has {} entries, but data has rank {}", bound_count,
                 rank);
    return all_axes(bound_count);
  }

  Ints starts_;
  Ints ends_;
  Ints axes_;
};

SARD_OPERATORS({.name = "Slice",
                .signature = "data:T -> output:T",
                .types = {{{"T", kAllTypes}}},
                .attributes = "starts:ints, ends:ints, axes:ints",
                .create = make<Slice>},
               {.name = "Slice",
                .since = 10,
                .signature = "data:T, starts:Tind, ends:Tind, axes?:Tind, steps?:Tind -> output:T",
                .types = {{{"T", kAllTypes}, {"Tind", kIndexTypes}}},
                .shape_inputs = inputs_at(kStarts, kEnds, kAxes, kSteps),
                .create = make<Slice>})

}  // namespace sard::ops::slice_op

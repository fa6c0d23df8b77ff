// ArgMax and ArgMin. As in NumPy, NaN beats every number.
#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/reduce/reduce.h"
#include "ops/common/arithmetic.h"
#include "ops/reduce/reduce_attributes.h"
#include "registry/operator.h"

namespace sard::ops::arg_extreme_op {

constexpr int64_t kStrip = 256;

class ArgExtreme final : public Operator {
 public:
  explicit ArgExtreme(const NodeInfo& node)
      : attributes_(node),
        keeps_axis_(node.attributes.get_flag("keepdims", true)),
        search_(select_for_type<kNumberTypes, Search>(
            node.input_type(0), []<class T>() { return &ArgExtreme::search<T>; })) {}

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(0);
    const int axis = normalize_axis(attributes_.axis, shape.rank());
    const bool empty_lines = shape[axis].is(0);
    shape[axis] = 1;
    SARD_REQUIRE(!empty_lines || product(shape).may_be(0), "axis {} has no elements to choose from",
                 attributes_.axis);
    if (!keeps_axis_) shape.erase(axis);
    context.set_shape(0, shape);
  }

  void prepare(PrepareContext& context) const override {
    context.state<Lines>() = Lines::along(context.input(0).shape(), attributes_.axis);
  }

  void run(RunContext& context) const override {
    const auto& lines = context.state<Lines>();
    auto* indices = context.output(0).data<int64_t>();
    if (context.input(0).type() == DType::kFloat32 && lines.inner == 1) {
      return search_float_rows(context.input(0).data<float>(), lines, indices, context.threads());
    }
    lines.for_each_strip(context.threads(), kStrip,
                         [&](int64_t matrix, int64_t column, int64_t columns) {
                           (this->*search_)(context.input(0), lines, lines.offset(matrix, column),
                                            columns, indices + matrix * lines.inner + column);
                         });
  }

 private:
  using Search = void (ArgExtreme::*)(const Tensor&, const Lines&, int64_t, int64_t,
                                      int64_t*) const;

  // Finding the extremes first and their places afterwards leaves loops that vectorize.
  void search_float_rows(const float* x, const Lines& lines, int64_t* indices,
                         Threads threads) const {
    const int64_t rows = std::min(kStrip, rows_per_task(4 * lines.length));
    threads.for_range(lines.outer, rows, [&](int64_t first, int64_t last) {
      std::array<float, kStrip> extremes;
      const float* start = x + first * lines.length;
      kernels::fold_rows(fold(), start, extremes.data(), last - first, lines.length);
      kernels::find_in_rows(start, extremes.data(), attributes_.takes_last, indices + first,
                            last - first, lines.length);
    });
  }

  template <class T>
  void search(const Tensor& input, const Lines& lines, int64_t start, int64_t columns,
              int64_t* indices) const {
    const T* x = input.data<T>() + start;
    if constexpr (std::is_same_v<T, float>) {
      std::array<float, kStrip> extremes;
      kernels::fold_columns(fold(), x, extremes.data(), lines.length, columns, lines.inner);
      kernels::find_in_columns(x, extremes.data(), attributes_.takes_last, indices, lines.length,
                               columns, lines.inner);
    } else {
      for (int64_t column = 0; column < columns; ++column) {
        indices[column] = search_line(x + column, lines.length, lines.inner);
      }
    }
  }

  template <class T>
  int64_t search_line(const T* x, int64_t length, int64_t stride) const {
    const int64_t step = attributes_.takes_last ? -1 : 1;
    int64_t best = attributes_.takes_last ? length - 1 : 0;
    T extreme = x[best * stride];
    for (int64_t row = best + step; row >= 0 && row < length && !std::isnan(extreme); row += step) {
      const T value = x[row * stride];
      if (attributes_.largest ? value <= extreme : value >= extreme) continue;
      best = row;
      extreme = value;
    }
    return best;
  }

  kernels::Fold fold() const {
    return attributes_.largest ? kernels::Fold::kMaximum : kernels::Fold::kMinimum;
  }

  ArgExtremeAttributes attributes_;
  bool keeps_axis_;
  Search search_;
};

constexpr OperatorDef definition(std::string_view name) {
  return {.name = name,
          .signature = "data:T -> reduced:int64",
          .types = {{{"T", kNumberTypes}}},
          .attributes = "axis:int, keepdims:int, select_last_index:int",
          .traits = kWidensHalves,
          .create = make<ArgExtreme>};
}

SARD_OPERATORS(definition("ArgMax"), definition("ArgMin"))

}  // namespace sard::ops::arg_extreme_op

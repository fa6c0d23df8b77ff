// ArgMax and ArgMin. As in NumPy, NaN beats every number.
#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/reduce.h"
#include "ops/common/arithmetic.h"
#include "ops/common/lines.h"
#include "registry/operator.h"

namespace sard::ops::arg_extreme_op {

constexpr int64_t kStrip = 256;

class ArgExtreme final : public Operator {
 public:
  explicit ArgExtreme(const NodeInfo& node)
      : largest_(node.definition.name == "ArgMax"),
        takes_last_(node.attributes.get_flag("select_last_index")),
        keeps_axis_(node.attributes.get_flag("keepdims", true)),
        axis_(node.attributes.get_int("axis", 0)),
        search_(select_for_type<kNumberTypes, Search>(
            node.input_type(0), []<class T>() { return &ArgExtreme::search<T>; })) {}

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(0);
    const int axis = normalize_axis(axis_, shape.rank());
    const bool empty_lines = shape[axis].is(0);
    shape[axis] = 1;
    SARD_REQUIRE(!empty_lines || product(shape).may_be(0), "axis {} has no elements to choose from",
                 axis_);
    if (!keeps_axis_) shape.erase(axis);
    context.set_shape(0, shape);
  }

  void prepare(PrepareContext& context) const override {
    context.state<Lines>() = Lines::along(context.input(0).shape(), axis_);
  }

  void run(RunContext& context) const override {
    const auto& lines = context.state<Lines>();
    auto* indices = context.output(0).data<int64_t>();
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
  template <class T>
  void search(const Tensor& input, const Lines& lines, int64_t start, int64_t columns,
              int64_t* indices) const {
    const T* x = input.data<T>() + start;
    std::array<T, kStrip> extremes;
    find_extremes(x, lines, columns, extremes.data());
    const int64_t step = takes_last_ ? -1 : 1;
    const int64_t first = takes_last_ ? lines.length - 1 : 0;
    for (int64_t column = 0; column < columns; ++column) {
      int64_t row = first;
      const int64_t last = lines.length - 1 - first;
      // A line that holds NaN has that as its extreme.
      if (std::isnan(extremes[column])) {
        while (row != last && !std::isnan(x[row * lines.inner + column])) row += step;
      } else {
        while (row != last && x[row * lines.inner + column] != extremes[column]) row += step;
      }
      indices[column] = row;
    }
  }

  void find_extremes(const float* x, const Lines& lines, int64_t columns, float* extremes) const {
    const auto fold = largest_ ? kernels::Fold::kMaximum : kernels::Fold::kMinimum;
    if (lines.inner == 1) return kernels::fold_rows(fold, x, extremes, 1, lines.length);
    kernels::fold_columns(fold, x, extremes, lines.length, columns, lines.inner);
  }

  template <class T>
  void find_extremes(const T* x, const Lines& lines, int64_t columns, T* extremes) const {
    for (int64_t column = 0; column < columns; ++column) {
      T extreme = x[column];
      for (int64_t row = 1; row < lines.length; ++row) {
        const T value = x[row * lines.inner + column];
        extreme = largest_ ? larger(extreme, value) : smaller(extreme, value);
      }
      extremes[column] = extreme;
    }
  }

  bool largest_;
  bool takes_last_;
  bool keeps_axis_;
  int64_t axis_;
  Search search_;
};

constexpr OperatorDef row(std::string_view name) {
  return {.name = name,
          .signature = "data:T -> reduced:int64",
          .types = {{{"T", kNumberTypes}}},
          .attributes = "axis:int, keepdims:int, select_last_index:int",
          .traits = kWidensHalves,
          .create = make<ArgExtreme>};
}

SARD_OPERATORS(row("ArgMax"), row("ArgMin"))

}  // namespace sard::ops::arg_extreme_op

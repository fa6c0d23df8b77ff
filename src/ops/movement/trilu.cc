#include <algorithm>

#include "ops/common/element_width.h"
#include "ops/movement/movement_attributes.h"
#include "registry/operator.h"

namespace sard::ops::trilu_op {

class Trilu final : public Operator {
 public:
  explicit Trilu(const NodeInfo& node) : upper_(keeps_upper_triangle(node)) {}

  void infer(ShapeContext& context) const override {
    const Dims input = context.shape(0);
    SARD_REQUIRE(input.rank() >= 2, "the input must have at least 2 axes, but has shape {}", input);
    context.set_shape(0, input);
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    const int64_t rows = input.dim(input.rank() - 2);
    const int64_t columns = input.shape().back();
    const int64_t diagonal =
        std::clamp(context.has_input(1) ? to_integer(context.input(1), "k") : 0, -rows, columns);
    const auto copy_triangle = [&](int64_t first, int64_t last) {
      dispatch_width(input.type(), [&]<class T>() {
        for (int64_t row = first; row < last; ++row) {
          const T* from = input.data<T>() + row * columns;
          T* to = context.output(0).data<T>() + row * columns;
          const int64_t edge =
              std::clamp<int64_t>(row % rows + diagonal + (upper_ ? 0 : 1), 0, columns);
          if (upper_) {
            std::fill_n(to, edge, T{});
            std::copy(from + edge, from + columns, to + edge);
          } else {
            std::copy_n(from, edge, to);
            std::fill(to + edge, to + columns, T{});
          }
        }
      });
    };
    context.threads().for_range(input.size() / columns, rows_per_task(columns), copy_triangle);
  }

 private:
  bool upper_;
};

SARD_OPERATORS({.name = "Trilu",
                .since = 14,
                .signature = "input:T, k?:int64 -> output:T",
                .types = {{{"T", kAllTypes}}},
                .attributes = "upper:int",
                .create = make<Trilu>})

}  // namespace sard::ops::trilu_op

#include <cmath>

#include "kernels/reduce/distances.h"
#include "ops/ml/ml_attributes.h"

namespace sard::ops::cdist_op {

// The distance from each row of A to each row of B.
class CDist final : public Operator {
 public:
  explicit CDist(const NodeInfo& node)
      : takes_root_(node.attributes.get_choice<bool>("metric", {"sqeuclidean", "euclidean"})) {}

  void infer(ShapeContext& context) const override {
    const Dims a = context.shape(0, 2, "A");
    const Dims b = context.shape(1, 2, "B");
    unify(a[1], b[1], "the widths of A and B");
    context.set_shape(0, {a[0], b[0]});
  }

  void pack(PackContext& context) override {
    const Tensor* b = context.constant(1);
    if (b == nullptr || b->type() != DType::kFloat32 || b->rank() != 2 || b->size() == 0) return;
    points_ = context.prepack({1}, "points", [&] { return points_of(*b); });
  }

  void prepare(PrepareContext& context) const override {
    const int64_t padded = round_up(context.input(1).dim(0), kernels::PointSet::kPanelPoints);
    context.state<Scratch<float>>() =
        context.reserve<float>(checked_mul(padded, kBlockRows, context.threads().count()));
  }

  void run(RunContext& context) const override {
    context.input(0).type() == DType::kFloat32 ? run_floats(context) : run_doubles(context);
  }

 private:
  static constexpr int64_t kBlockRows = 8;

  static kernels::PointSet points_of(const Tensor& b) {
    return {b.data<float>(), b.dim(0), b.dim(1)};
  }

  void run_floats(RunContext& context) const {
    const Tensor& a = context.input(0);
    const int64_t columns = context.input(1).dim(0);
    const kernels::PointSet points = points_ ? *points_ : points_of(context.input(1));
    const int64_t stride = points.padded_count();
    context.threads().for_each(ceil_div(a.dim(0), kBlockRows), [&](int64_t task, int worker) {
      const int64_t first = task * kBlockRows;
      const int64_t count = std::min(kBlockRows, a.dim(0) - first);
      float* block =
          context.scratch(context.state<Scratch<float>>()) + worker * kBlockRows * stride;
      points.measure(a.data<float>() + first * a.dim(1), count, std::nullopt, block);
      for (int64_t row = 0; row < count; ++row) {
        const float* squares = block + row * stride;
        float* output = context.output(0).data<float>() + (first + row) * columns;
        if (takes_root_) {
          std::transform(squares, squares + columns, output, [](float x) { return std::sqrt(x); });
        } else {
          std::copy_n(squares, columns, output);
        }
      }
    });
  }

  void run_doubles(RunContext& context) const {
    const Tensor& a = context.input(0);
    const Tensor& b = context.input(1);
    const int64_t depth = a.dim(1);
    context.threads().for_range(a.dim(0), rows_per_task(b.size()), [&](int64_t row, int64_t last) {
      for (double* output = context.output(0).data<double>() + row * b.dim(0); row < last; ++row) {
        const double* x = a.data<double>() + row * depth;
        for (int64_t point = 0; point < b.dim(0); ++point) {
          const double* y = b.data<double>() + point * depth;
          double sum = 0;
          for (int64_t axis = 0; axis < depth; ++axis) {
            sum += (x[axis] - y[axis]) * (x[axis] - y[axis]);
          }
          *output++ = takes_root_ ? std::sqrt(sum) : sum;
        }
      }
    });
  }

  bool takes_root_;
  std::optional<kernels::PointSet> points_;
};

SARD_OPERATORS({.name = "CDist",
                .domain = kMicrosoftDomain,
                .signature = "A:T, B:T -> C:T",
                .types = {{{"T", DType::kFloat32 | DType::kFloat64}}},
                .attributes = "metric:string",
                .create = make<CDist>})

}  // namespace sard::ops::cdist_op

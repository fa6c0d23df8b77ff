#include "registry/operator.h"

namespace sard::ops::affine_grid_op {

class AffineGrid final : public Operator {
 public:
  explicit AffineGrid(const NodeInfo& node)
      : align_corners_(node.attributes.get_flag("align_corners")) {}

  void infer(ShapeContext& context) const override {
    const Dims theta = context.shape(0, 3, "theta");
    Dims shape = context.dims(1);
    SARD_REQUIRE(shape.rank() == 4 || shape.rank() == 5,
                 "size must list 4 or 5 dimensions, but is {}", shape);
    const int64_t axes = shape.rank() - 2;
    SARD_REQUIRE(may_be_equal(theta, {shape[0], axes, axes + 1}),
                 "theta must have shape [{}, {}, {}]", shape[0], axes, axes + 1);
    shape.erase(1);
    shape.push_back(axes);
    context.set_shape(0, shape);
  }

  void run(RunContext& context) const override {
    dispatch<float, double>(context.input(0).type(), [&]<class T>() {
      fill(context.input(0).data<T>(), context.output(0).shape(), context.output(0).data<T>());
    });
  }

 private:
  double coordinate(int64_t index, int64_t size) const {
    if (!align_corners_) return static_cast<double>(2 * index + 1) / static_cast<double>(size) - 1;
    return size == 1 ? -1 : static_cast<double>(2 * index) / static_cast<double>(size - 1) - 1;
  }

  template <class T>
  void fill(const T* theta, const Shape& shape, T* grid) const {
    const int64_t axes = shape.back();
    const int64_t width = shape[axes];
    const int64_t height = shape[axes - 1];
    const int64_t depth = axes == 3 ? shape[1] : 1;
    const Array<double> across(width);
    for (int64_t x = 0; x < width; ++x) across[x] = coordinate(x, width);
    for (int64_t row = 0; row < shape[0] * depth * height; ++row, grid += width * axes) {
      const double y = coordinate(row % height, height);
      const double z = coordinate(row / height % depth, depth);
      for (int64_t axis = 0; axis < axes; ++axis) {
        const T* factors = theta + (row / height / depth * axes + axis) * (axes + 1);
        const double base = factors[1] * y + (axes == 3 ? factors[2] * z : 0) + factors[axes];
        const double slope = factors[0];
        for (int64_t x = 0; x < width; ++x) {
          grid[x * axes + axis] = static_cast<T>(slope * across[x] + base);
        }
      }
    }
  }

  bool align_corners_;
};

SARD_OPERATORS({.name = "AffineGrid",
                .since = 20,
                .signature = "theta:T1, size:int64 -> grid:T1",
                .types = {{{"T1", kFloatTypes}}},
                .attributes = "align_corners:int",
                .shape_inputs = inputs_at(1),
                .traits = kWidensHalves,
                .create = make<AffineGrid>})

}  // namespace sard::ops::affine_grid_op

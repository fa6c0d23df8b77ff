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
      const Shape& shape = context.output(0).shape();
      const T* theta = context.input(0).data<T>();
      T* grid = context.output(0).data<T>();
      shape.back() == 2 ? fill<2>(theta, shape, grid) : fill<3>(theta, shape, grid);
    });
  }

 private:
  double coordinate(int64_t index, int64_t size) const {
    if (!align_corners_) return static_cast<double>(2 * index + 1) / static_cast<double>(size) - 1;
    // A lone pixel lies in the middle, as in PyTorch.
    return size == 1 ? 0 : static_cast<double>(2 * index) / static_cast<double>(size - 1) - 1;
  }

  template <int kAxes, class T>
  void fill(const T* theta, const Shape& shape, T* __restrict grid) const {
    const int64_t width = shape[kAxes];
    const int64_t height = shape[kAxes - 1];
    const int64_t depth = kAxes == 3 ? shape[1] : 1;
    const Array<T> coordinates(width);
    T* across = coordinates.data();
    for (int64_t x = 0; x < width; ++x) across[x] = static_cast<T>(coordinate(x, width));
    for (int64_t row = 0; row < shape[0] * depth * height; ++row, grid += width * kAxes) {
      const double y = coordinate(row % height, height);
      const double z = coordinate(row / height % depth, depth);
      std::array<T, kAxes> slopes;
      std::array<T, kAxes> bases;
      for (int axis = 0; axis < kAxes; ++axis) {
        const T* factors = theta + (row / height / depth * kAxes + axis) * (kAxes + 1);
        slopes[axis] = factors[0];
        bases[axis] =
            static_cast<T>(factors[1] * y + (kAxes == 3 ? factors[2] * z : 0) + factors[kAxes]);
      }
      for (int64_t x = 0; x < width; ++x) {
#pragma GCC unroll 3
        for (int axis = 0; axis < kAxes; ++axis)
          grid[x * kAxes + axis] = slopes[axis] * across[x] + bases[axis];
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

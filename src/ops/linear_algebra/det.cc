#include <cmath>

#include "base/work_meter.h"
#include "registry/operator.h"

namespace sard::ops::det_op {

// Gaussian elimination with partial pivoting, which overwrites the matrix.
double determinant(double* matrix, int64_t size, WorkMeter& meter) {
  double result = 1;
  for (int64_t column = 0; column < size; ++column) {
    meter.add((size - column) * (size - column));
    double* top = matrix + column * size;
    double* pivot = top;
    for (int64_t row = column + 1; row < size; ++row) {
      double* other = matrix + row * size;
      if (std::abs(other[column]) > std::abs(pivot[column]) || std::isnan(other[column]))
        pivot = other;
    }
    if (pivot != top) {
      std::swap_ranges(top + column, top + size, pivot + column);
      result = -result;
    }
    result *= top[column];
    if (top[column] == 0) continue;
    for (int64_t row = column + 1; row < size; ++row) {
      double* other = matrix + row * size;
      const double factor = other[column] / top[column];
      for (int64_t at = column + 1; at < size; ++at) other[at] -= factor * top[at];
    }
  }
  return result;
}

class Det final : public Operator {
 public:
  void infer(ShapeContext& context) const override {
    const Dims shape = context.shape(0);
    SARD_REQUIRE(shape.rank() >= 2 && shape.back().may_be(shape[shape.rank() - 2]),
                 "X must hold square matrices");
    context.set_shape(0, shape.slice(0, shape.rank() - 2));
  }

  void prepare(PrepareContext& context) const override {
    const int64_t size = context.input(0).shape().back();
    context.state<Scratch<double>>() = context.reserve<double>(size * size);
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    const int64_t size = input.shape().back();
    double* matrix = context.scratch(context.state<Scratch<double>>());
    dispatch<float, double>(input.type(), [&]<class T>() {
      WorkMeter meter;
      const T* x = input.data<T>();
      for (T& result : context.output(0).elements<T>()) {
        std::copy_n(x, size * size, matrix);
        result = static_cast<T>(determinant(matrix, size, meter));
        x += size * size;
      }
    });
  }
};

SARD_OPERATORS({.name = "Det",
                .since = 11,
                .signature = "X:T -> Y:T",
                .types = {{{"T", kFloatTypes}}},
                .traits = kWidensHalves,
                .create = make<Det>})

}  // namespace sard::ops::det_op

#include <cmath>
#include <numeric>

#include "registry/operator.h"

namespace sard::ops::lp_normalization_op {

// Holds the square of any T without overflow or underflow.
template <class T>
using Wide = std::conditional_t<std::is_same_v<T, float>, double, long double>;

constexpr int64_t kPartialSums = 8;
constexpr int64_t kColumnsPerTask = 128;

template <class T>
void add_powers(const T* x, int64_t count, bool squares, Wide<T>* sums) {
  if (squares) {
    for (int64_t at = 0; at < count; ++at) sums[at] += static_cast<Wide<T>>(x[at]) * x[at];
  } else {
    for (int64_t at = 0; at < count; ++at) sums[at] += std::abs(x[at]);
  }
}

template <class W>
W inverse_norm(W sum, bool squares) {
  return sum == 0 ? 0 : 1 / (squares ? std::sqrt(sum) : sum);
}

template <class T>
void normalize_row(const T* x, T* y, int64_t length, bool squares) {
  std::array<Wide<T>, kPartialSums> sums{};
  int64_t at = 0;
  for (; at + kPartialSums <= length; at += kPartialSums) {
    add_powers(x + at, kPartialSums, squares, sums.data());
  }
  add_powers(x + at, length - at, squares, sums.data());
  const Wide<T> factor = inverse_norm(std::reduce(sums.begin(), sums.end()), squares);
  for (at = 0; at < length; ++at) y[at] = static_cast<T>(x[at] * factor);
}

template <class T>
void normalize_columns(const T* x, T* y, int64_t length, int64_t columns, int64_t stride,
                       bool squares) {
  std::array<Wide<T>, kColumnsPerTask> factors{};
  for (int64_t row = 0; row < length; ++row) {
    add_powers(x + row * stride, columns, squares, factors.data());
  }
  for (int64_t at = 0; at < columns; ++at) factors[at] = inverse_norm(factors[at], squares);
  for (int64_t row = 0; row < length; ++row, x += stride, y += stride) {
    for (int64_t at = 0; at < columns; ++at) y[at] = static_cast<T>(x[at] * factors[at]);
  }
}

class LpNormalization final : public Operator {
 public:
  explicit LpNormalization(const NodeInfo& node) : axis_(node.attributes.get_int("axis", -1)) {
    const int64_t order = node.attributes.get_int("p", 2);
    SARD_REQUIRE(order == 1 || order == 2, "p must be 1 or 2, but is {}", order);
    squares_ = order == 2;
  }

  void infer(ShapeContext& context) const override {
    context.set_shape(0, context.shape(0));
    normalize_axis(axis_, context.shape(0).rank());
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    const int axis = normalize_axis(axis_, input.rank());
    const int64_t length = input.dim(axis);
    const int64_t inner = product(input.shape(), axis + 1, input.rank());
    const int64_t pieces = ceil_div(inner, kColumnsPerTask);
    const int64_t tasks = product(input.shape(), 0, axis) * pieces;
    const int64_t grain = rows_per_task(length * std::min(inner, kColumnsPerTask));
    dispatch<float, double>(input.type(), [&]<class T>() {
      context.threads().for_range(tasks, grain, [&](int64_t first, int64_t last) {
        for (int64_t task = first; task < last; ++task) {
          const int64_t column = task % pieces * kColumnsPerTask;
          const int64_t offset = task / pieces * length * inner + column;
          const T* x = input.data<T>() + offset;
          T* y = context.output(0).data<T>() + offset;
          if (inner == 1) {
            normalize_row(x, y, length, squares_);
          } else {
            normalize_columns(x, y, length, std::min(kColumnsPerTask, inner - column), inner,
                              squares_);
          }
        }
      });
    });
  }

 private:
  int64_t axis_;
  bool squares_;
};

SARD_OPERATORS({.name = "LpNormalization",
                .signature = "input:T -> output:T",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "axis:int, p:int",
                .traits = kWidensHalves,
                .create = make<LpNormalization>})

}  // namespace sard::ops::lp_normalization_op

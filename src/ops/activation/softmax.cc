// Softmax, LogSoftmax and Hardmax.
#include "kernels/reduce/softmax.h"

#include <utility>

#include "ops/activation/activation_attributes.h"
#include "ops/common/arithmetic.h"
#include "registry/operator.h"

namespace sard::ops::softmax_op {

enum class Kind { kSoftmax, kLogSoftmax, kHardmax };

// The elements of a line lie `stride` apart.
template <class T>
void hardmax_line(const T* x, T* y, int64_t length, int64_t stride) {
  const int64_t end = length * stride;
  int64_t best = 0;
  for (int64_t index = stride; index < end && !std::isnan(x[best]); index += stride) {
    if (!(x[index] <= x[best])) best = index;
  }
  for (int64_t index = 0; index < end; index += stride) y[index] = index == best ? 1 : 0;
}

void softmax_line(const double* x, double* y, int64_t length, int64_t stride, bool logarithm) {
  const int64_t end = length * stride;
  double peak = x[0];
  for (int64_t index = 0; index < end; index += stride) peak = larger(peak, x[index]);
  // The total is kept without one peak's 1, which would round the smallest shares away.
  double others = 0;
  bool peak_seen = false;
  for (int64_t index = 0; index < end; index += stride) {
    const double shifted = x[index] - peak;
    const double exponential = std::exp(shifted);
    if (shifted != 0 || std::exchange(peak_seen, true)) others += exponential;
    y[index] = logarithm ? shifted : exponential;
  }
  const double total = 1 + others;
  const double log_total = std::log1p(others);
  for (int64_t index = 0; index < end; index += stride) {
    y[index] = logarithm ? y[index] - log_total : y[index] / total;
  }
}

class Softmax final : public Operator {
 public:
  Softmax(const NodeInfo& node, Kind kind) : kind_(kind), attributes_(node) {}

  void infer(ShapeContext& context) const override {
    const Dims shape = context.shape(0);
    attributes_.axis(shape.rank());
    context.set_shape(0, shape);
  }

  void prepare(PrepareContext& context) const override {
    context.state<Lines>() = attributes_.lines(context.input(0).shape());
  }

  void run(RunContext& context) const override {
    const auto& lines = context.state<Lines>();
    const Tensor& input = context.input(0);
    Tensor& output = context.output(0);
    if (input.type() == DType::kFloat32 && kind_ != Kind::kHardmax) {
      return run_floats(lines, input.data<float>(), output.data<float>(), context.threads());
    }
    lines.for_each_strip(context.threads(), 1, [&](int64_t matrix, int64_t column, int64_t) {
      const int64_t start = lines.offset(matrix, column);
      if (kind_ == Kind::kHardmax) {
        dispatch<float, double>(input.type(), [&]<class T>() {
          hardmax_line(input.data<T>() + start, output.data<T>() + start, lines.length,
                       lines.inner);
        });
      } else {
        softmax_line(input.data<double>() + start, output.data<double>() + start, lines.length,
                     lines.inner, kind_ == Kind::kLogSoftmax);
      }
    });
  }

 private:
  void run_floats(const Lines& lines, const float* x, float* y, Threads threads) const {
    const bool logarithm = kind_ == Kind::kLogSoftmax;
    if (lines.inner == 1) {
      const auto kernel = logarithm ? kernels::log_softmax_rows : kernels::softmax_rows;
      threads.for_range(
          lines.outer, rows_per_task(2 * lines.length), [&](int64_t first, int64_t last) {
            kernel(x + first * lines.length, y + first * lines.length, last - first, lines.length);
          });
      return;
    }
    const auto kernel = logarithm ? kernels::log_softmax_columns : kernels::softmax_columns;
    lines.for_each_strip(threads, 512, [&](int64_t matrix, int64_t column, int64_t columns) {
      const int64_t start = lines.offset(matrix, column);
      kernel(x + start, y + start, lines.length, columns, lines.inner);
    });
  }

  Kind kind_;
  SoftmaxAttributes attributes_;
};

template <Kind kKind>
constexpr OperatorDef definition(std::string_view name) {
  return {.name = name,
          .signature = "input:T -> output:T",
          .types = {{{"T", kFloatTypes}}},
          .attributes = "axis:int",
          .traits = kInPlace | kWidensHalves,
          .create = [](const NodeInfo& node) -> std::unique_ptr<Operator> {
            return std::make_unique<Softmax>(node, kKind);
          }};
}

SARD_OPERATORS(definition<Kind::kSoftmax>("Softmax"), definition<Kind::kLogSoftmax>("LogSoftmax"),
               definition<Kind::kHardmax>("Hardmax"))

}  // namespace sard::ops::softmax_op

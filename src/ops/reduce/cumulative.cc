// CumSum, CumProd and LogCumSumExp.
#include <array>
#include <limits>

#include "ops/common/arithmetic.h"
#include "ops/reduce/reduce_attributes.h"
#include "registry/operator.h"

namespace sard::ops::cumulative_op {

struct Sum {
  template <class T>
  static constexpr T kStart = 0;
  template <class T>
  T operator()(T total, T x) const {
    return wrapping_add(total, x);
  }
};

struct Product {
  template <class T>
  static constexpr T kStart = 1;
  template <class T>
  T operator()(T total, T x) const {
    return wrapping_multiply(total, x);
  }
};

struct LogSumExp {
  template <class T>
  static constexpr double kStart = -std::numeric_limits<double>::infinity();
  double operator()(double total, double x) const { return log_add_exp(total, x); }
};

template <class Step, const TypeSet& kTypes>
class Cumulative final : public Operator {
 public:
  explicit Cumulative(const NodeInfo& node)
      : attributes_(node), run_(select_for_type<kTypes, Run>(node.input_type(0), []<class T>() {
          return &Cumulative::run_as<T>;
        })) {}

  void infer(ShapeContext& context) const override {
    const Dims shape = context.shape(0);
    context.set_shape(0, shape);
    normalize_axis(context.has_input(1) ? to_integer(context.value(1), "axis") : attributes_.axis,
                   shape.rank());
  }

  void prepare(PrepareContext& context) const override {
    context.state<Lines>() = attributes_.lines(context);
  }

  void run(RunContext& context) const override { (this->*run_)(context); }

 private:
  using Run = void (Cumulative::*)(RunContext&) const;
  static constexpr int64_t kStrip = 512;

  template <class T>
  void run_as(RunContext& context) const {
    const auto& lines = context.state<Lines>();
    const int64_t step = attributes_.reverse ? -lines.inner : lines.inner;
    const int64_t first = attributes_.reverse ? (lines.length - 1) * lines.inner : 0;
    lines.for_each_strip(context.threads(), kStrip,
                         [&](int64_t matrix, int64_t column, int64_t columns) {
                           const int64_t start = lines.offset(matrix, column) + first;
                           scan(context.input(0).data<T>() + start,
                                context.output(0).data<T>() + start, lines.length, step, columns);
                         });
  }

  template <class T>
  void scan(const T* x, T* y, int64_t length, int64_t step, int64_t columns) const {
    constexpr auto kStart = Step::template kStart<T>;
    using Total = std::remove_const_t<decltype(kStart)>;
    const auto advance = [=, exclusive = attributes_.exclusive](Total& total, int64_t index) {
      const Total next = Step()(total, Total{x[index]});
      y[index] = static_cast<T>(exclusive ? total : next);
      total = next;
    };
    if (columns == 1) {
      Total total = kStart;
      for (int64_t row = 0; row < length; ++row) advance(total, row * step);
      return;
    }
    std::array<Total, kStrip> totals;
    std::fill_n(totals.begin(), columns, kStart);
    for (int64_t row = 0; row < length; ++row) {
      for (int64_t column = 0; column < columns; ++column)
        advance(totals[column], row * step + column);
    }
  }

  CumulativeAttributes attributes_;
  Run run_;
};

constexpr TypeSet kScanTypes = kFloatTypes | kIndexTypes | DType::kUint32 | DType::kUint64;

template <class Step>
constexpr OperatorDef definition(std::string_view name, int since) {
  return {.name = name,
          .since = since,
          .signature = "x:T, axis:T2 -> y:T",
          .types = {{{"T", kScanTypes}, {"T2", kIndexTypes}}},
          .attributes = "exclusive:int, reverse:int",
          .shape_inputs = inputs_at(1),
          .traits = kWidensHalves,
          .create = make<Cumulative<Step, kScanTypes>>};
}

SARD_OPERATORS(definition<Sum>("CumSum", 11), definition<Product>("CumProd", 26),
               {.name = "LogCumSumExp",
                .since = 29,
                .signature = "X:T -> Y:T",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "axis:int",
                .traits = kWidensHalves,
                .create = make<Cumulative<LogSumExp, kFloatTypes>>})

}  // namespace sard::ops::cumulative_op

// Max, Min, Sum and Mean of any number of tensors.
#include <vector>

#include "ops/common/binary_operator.h"

namespace sard::ops::variadic_op {

struct Max {
  static constexpr kernels::Binary kKernel = kernels::Binary::kMaximum;
  template <class T>
  T operator()(T a, T b) const {
    return larger(a, b);
  }
};

struct Min {
  static constexpr kernels::Binary kKernel = kernels::Binary::kMinimum;
  template <class T>
  T operator()(T a, T b) const {
    return smaller(a, b);
  }
};

struct Sum {
  static constexpr kernels::Binary kKernel = kernels::Binary::kAdd;
  double operator()(double a, double b) const { return a + b; }
};

class Variadic final : public Operator {
 public:
  Variadic(kernels::BlockLoop loop, bool averages) : loop_(loop), averages_(averages) {}

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(0);
    for (size_t index = 1; index < context.input_count(); ++index) {
      shape = broadcast(shape, context.shape(index));
    }
    context.set_shape(0, shape);
  }

  void prepare(PrepareContext& context) const override {
    auto& plans = context.state<Plans>();
    const Tensor& output = context.output(0);
    plans.resize(context.input_count() - 1);
    for (size_t step = 0; step < plans.size(); ++step) {
      plans[step].prepare(output, {step == 0 ? context.input(0) : output, context.input(step + 1)});
    }
  }

  void run(RunContext& context) const override {
    const auto& plans = context.state<Plans>();
    Tensor& output = context.output(0);
    const void* so_far = context.input(0).bytes();
    if (plans.empty()) return copy_elements(output.type(), so_far, output.bytes(), output.size());
    for (size_t step = 0; step < plans.size(); ++step) {
      plans[step].run(loop_, {so_far, context.input(step + 1).bytes()}, output.bytes(),
                      context.threads());
      so_far = output.bytes();
    }
    if (!averages_) return;
    dispatch<float, double>(output.type(), [&]<class T>() {
      const auto count = static_cast<T>(context.input_count());
      for (T& sum : output.elements<T>()) sum /= count;
    });
  }

 private:
  using Plans = std::vector<BroadcastPlan>;

  kernels::BlockLoop loop_;
  bool averages_;
};

template <class Function, const TypeSet& kTypes, bool kAverages = false>
constexpr OperatorDef definition(std::string_view name, std::string_view signature) {
  return {.name = name,
          .signature = signature,
          .types = {{{"T", kTypes}}},
          .traits = kBroadcasts | kWidensHalves,
          .create = [](const NodeInfo& node) -> std::unique_ptr<Operator> {
            return std::make_unique<Variadic>(
                choose_binary_loop<Function, kTypes>(node.input_type(0)), kAverages);
          }};
}

SARD_OPERATORS(definition<Max, kNumberTypes>("Max", "data_0...:T -> max:T"),
               definition<Min, kNumberTypes>("Min", "data_0...:T -> min:T"),
               definition<Sum, kFloatTypes>("Sum", "data_0...:T -> sum:T"),
               definition<Sum, kFloatTypes, true>("Mean", "data_0...:T -> mean:T"))

}  // namespace sard::ops::variadic_op

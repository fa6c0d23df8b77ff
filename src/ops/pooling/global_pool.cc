// GlobalAveragePool, GlobalMaxPool and GlobalLpPool.
#include <cmath>

#include "ops/common/reduction_plan.h"
#include "registry/operator.h"

namespace sard::ops::global_pool_op {

using kernels::Fold;

class GlobalPool final : public Operator {
 public:
  explicit GlobalPool(const NodeInfo& node)
      : fold_(node.definition.name == "GlobalMaxPool" ? Fold::kMaximum : Fold::kSum) {
    if (node.definition.name != "GlobalLpPool") return;
    power_ = node.opset == 1 ? node.attributes.get_float("p", 2.0F)
                             : static_cast<double>(node.attributes.get_int("p", 2));
    SARD_REQUIRE(power_ > 0, "attribute 'p' is {}, but must be positive", power_);
  }

  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(0);
    SARD_REQUIRE(shape.rank() >= 2, "X must have shape [batch, channels, spatial...], but has {}",
                 shape);
    std::fill(shape.begin() + 2, shape.end(), 1);
    context.set_shape(0, shape);
  }

  void prepare(PrepareContext& context) const override {
    const Tensor& x = context.input(0);
    const int64_t planes = context.output(0).size();
    context.state<ReductionPlan>().prepare(context, x.type(), {planes, x.size() / planes},
                                           AxisSet().set(1));
  }

  void run(RunContext& context) const override {
    const Tensor& x = context.input(0);
    Tensor& y = context.output(0);
    const int64_t pixels = x.size() / y.size();
    if (power_ == 0) context.state<ReductionPlan>().run(context, fold_, x.bytes(), y.bytes());
    if (fold_ == Fold::kMaximum) return;
    dispatch<float, double>(x.type(), [&]<class T>() {
      const T* plane = x.data<T>();
      const auto divisor = static_cast<T>(std::max<int64_t>(pixels, 1));
      for (T& result : y.elements<T>()) {
        result = power_ == 0 ? result / divisor : norm(plane, pixels);
        plane += pixels;
      }
    });
  }

 private:
  template <class T>
  T norm(const T* plane, int64_t pixels) const {
    double sum = 0;
    for (const double value : std::span(plane, pixels))
      sum += power_ == 2 ? value * value : std::pow(std::abs(value), power_);
    return static_cast<T>(std::pow(sum, 1 / power_));
  }

  Fold fold_;
  double power_ = 0;  // GlobalLpPool's
};

constexpr OperatorDef definition(std::string_view name, int since = 1,
                                 std::string_view attributes = "") {
  return {.name = name,
          .since = since,
          .signature = "X:T -> Y:T",
          .types = {{{"T", kFloatTypes}}},
          .attributes = attributes,
          .traits = kWidensHalves,
          .create = make<GlobalPool>};
}

SARD_OPERATORS(definition("GlobalAveragePool"), definition("GlobalMaxPool"),
               definition("GlobalLpPool", 1, "p:float"), definition("GlobalLpPool", 2, "p:int"))

}  // namespace sard::ops::global_pool_op

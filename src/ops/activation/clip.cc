#include <algorithm>
#include <limits>

#include "ops/common/arithmetic.h"
#include "registry/operator.h"

namespace sard::ops::clip_op {

class Clip final : public Operator {
 public:
  explicit Clip(const NodeInfo& node)
      : fixed_floats_(node.input_type(0) == DType::kFloat32 && !node.has_input(1) &&
                      !node.has_input(2)) {
    using Limits = std::numeric_limits<float>;
    const float bound = node.opset >= 6 && node.opset < 11 ? Limits::max() : Limits::infinity();
    low_ = node.attributes.get_float("min", -bound);
    high_ = node.attributes.get_float("max", bound);
    run_ = select_for_type<kNumberTypes, Run>(node.input_type(0),
                                              []<class T>() { return &Clip::run_as<T>; });
  }

  std::optional<kernels::Activation> as_activation() const override {
    if (!fixed_floats_) return std::nullopt;
    return kernels::Activation{kernels::Activation::Kind::kClamp, low_, high_};
  }

  void infer(ShapeContext& context) const override {
    context.set_shape(0, context.shape(0));
    for (const size_t index : {1, 2}) {
      SARD_REQUIRE(!context.has_input(index) || product(context.shape(index)).may_be(1),
                   "{} must have one element, but has shape {}", index == 1 ? "min" : "max",
                   context.shape(index));
    }
  }

  void run(RunContext& context) const override { (this->*run_)(context); }

 private:
  using Run = void (Clip::*)(RunContext&) const;

  template <class T>
  void run_as(RunContext& context) const {
    T low = std::numeric_limits<T>::lowest();
    T high = std::numeric_limits<T>::max();
    if constexpr (std::is_floating_point_v<T>) {
      low = low_;
      high = high_;
    }
    if (context.has_input(1)) low = *context.input(1).data<T>();
    if (context.has_input(2)) high = *context.input(2).data<T>();
    const T* x = context.input(0).data<T>();
    T* y = context.output(0).data<T>();
    context.threads().for_range(
        context.input(0).size(), kStreamingGrain, [=](int64_t first, int64_t last) {
          if constexpr (std::is_same_v<T, float>) {
            kernels::activate({kernels::Activation::Kind::kClamp, low, high}, x + first, y + first,
                              last - first);
          } else {
            std::transform(x + first, x + last, y + first,
                           [=](T value) { return std::min(std::max(value, low), high); });
          }
        });
  }

  bool fixed_floats_;
  float low_;
  float high_;
  Run run_;
};

SARD_OPERATORS({.name = "Clip",
                .signature = "input:T -> output:T",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "min:float, max:float",
                .traits = kInPlace | kUnary | kWidensHalves,
                .create = make<Clip>},
               {.name = "Clip",
                .since = 11,
                .signature = "input:T, min?:T, max?:T -> output:T",
                .types = {{{"T", kNumberTypes}}},
                .traits = kInPlace | kUnary | kWidensHalves,
                .create = make<Clip>})

}  // namespace sard::ops::clip_op

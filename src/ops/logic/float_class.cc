// IsNaN and IsInf.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "ops/logic/infinity_attributes.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::float_class_op {

class FloatClass final : public Operator {
 public:
  explicit FloatClass(const NodeInfo& node) : finds_nan_(node.definition.name == "IsNaN") {
    using Limits = std::numeric_limits<float>;
    const InfinityAttributes attributes(node);
    positive_ = attributes.finds_positive ? Limits::infinity() : Limits::quiet_NaN();
    negative_ = attributes.finds_negative ? -Limits::infinity() : Limits::quiet_NaN();
  }

  void infer(ShapeContext& context) const override { context.set_shape(0, context.shape(0)); }

  void run(RunContext& context) const override {
    const Tensor& x = context.input(0);
    bool* y = context.output(0).data<bool>();
    if (x.type() == DType::kFloat32) return classify(x.data<float>(), y, x.size());
    if (x.type() == DType::kFloat64) return classify(x.data<double>(), y, x.size());
    constexpr int64_t kTile = 1024;
    std::array<float, kTile> floats;
    for (int64_t first = 0; first < x.size(); first += kTile) {
      const int64_t count = std::min(kTile, x.size() - first);
      convert_elements(x.type(), x.bytes() + first * element_size(x.type()), DType::kFloat32,
                       floats.data(), count);
      classify(floats.data(), y + first, count);
    }
  }

 private:
  template <class T>
  void classify(const T* x, bool* y, int64_t count) const {
    if (finds_nan_) {
      std::transform(x, x + count, y, [](T value) { return std::isnan(value); });
    } else {
      std::transform(x, x + count, y, [positive = T{positive_}, negative = T{negative_}](T value) {
        return (value == positive) != (value == negative);
      });
    }
  }

  bool finds_nan_;
  // The infinities to find. One that is not wanted is NaN, which equals nothing.
  float positive_;
  float negative_;
};

SARD_OPERATORS({.name = "IsNaN",
                .since = 9,
                .signature = "X:T1 -> Y:bool",
                .types = {{{"T1", kFloatTypes | kFloat8Types}}},
                .create = make<FloatClass>},
               {.name = "IsInf",
                .since = 10,
                .signature = "X:T1 -> Y:bool",
                .types = {{{"T1", kFloatTypes | kFloat8Types}}},
                .attributes = "detect_negative:int, detect_positive:int",
                .create = make<FloatClass>})

}  // namespace sard::ops::float_class_op

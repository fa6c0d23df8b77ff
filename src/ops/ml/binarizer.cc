#include "ops/ml/ml_attributes.h"

namespace sard::ops::binarizer_op {

class Binarizer final : public Operator {
 public:
  explicit Binarizer(const NodeInfo& node)
      : threshold_(node.attributes.get_float("threshold", 0)) {}

  void infer(ShapeContext& context) const override { context.set_shape(0, context.shape(0)); }

  void run(RunContext& context) const override {
    dispatch<float, double, int64_t, int32_t>(context.input(0).type(), [&]<class T>() {
      using Compared = std::conditional_t<std::is_same_v<T, float>, float, double>;
      map_features<T, T>(context, 1, [threshold = Compared{threshold_}](T x, int64_t) {
        return static_cast<Compared>(x) > threshold ? T{1} : T{0};
      });
    });
  }

 private:
  float threshold_;
};

SARD_OPERATORS({.name = "Binarizer",
                .domain = kMlDomain,
                .signature = "X:T -> Y:T",
                .types = {{{"T", kFeatureTypes}}},
                .attributes = "threshold:float",
                .traits = kInPlace,
                .create = make<Binarizer>})

}  // namespace sard::ops::binarizer_op

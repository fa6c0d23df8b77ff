#include "ops/ml/ml_attributes.h"

namespace sard::ops::scaler_op {

class Scaler final : public Operator {
 public:
  explicit Scaler(const NodeInfo& node)
      : offsets_(node.attributes.get_floats("offset")),
        scales_(node.attributes.get_floats("scale")) {
    if (offsets_.empty()) offsets_ = {0};
    if (scales_.empty()) scales_ = {1};
    if (offsets_.size() == 1) offsets_ = Floats(scales_.size(), offsets_[0]);
    if (scales_.size() == 1) scales_ = Floats(offsets_.size(), scales_[0]);
    SARD_REQUIRE(offsets_.size() == scales_.size(), "offset has {} entries, but scale has {}",
                 offsets_.size(), scales_.size());
  }

  void infer(ShapeContext& context) const override {
    require_per_feature("scale", std::ssize(scales_), context.shape(0));
    context.set_shape(0, context.shape(0));
  }

  void run(RunContext& context) const override {
    dispatch<float, double, int64_t, int32_t>(context.input(0).type(), [&]<class T>() {
      using Wide = std::conditional_t<std::is_same_v<T, float>, float, double>;
      map_features<T, float>(
          context, std::ssize(scales_),
          [offsets = offsets_.data(), scales = scales_.data()](T x, int64_t feature) {
            return static_cast<float>((static_cast<Wide>(x) - offsets[feature]) * scales[feature]);
          });
    });
  }

 private:
  Floats offsets_;
  Floats scales_;
};

SARD_OPERATORS({.name = "Scaler",
                .domain = kMlDomain,
                .signature = "X:T -> Y:float",
                .types = {{{"T", kFeatureTypes}}},
                .attributes = "offset:floats, scale:floats",
                .create = make<Scaler>})

}  // namespace sard::ops::scaler_op

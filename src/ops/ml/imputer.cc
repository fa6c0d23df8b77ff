#include "ops/ml/ml_attributes.h"
#include "tensor/convert.h"

namespace sard::ops::imputer_op {

class Imputer final : public Operator {
 public:
  explicit Imputer(const NodeInfo& node)
      : missing_float_(node.attributes.get_float("replaced_value_float", 0)),
        missing_integer_(node.attributes.get_int("replaced_value_int64", 0)) {
    const DType type = node.input_type(0);
    const auto* name = kFloatTypes.contains(type) ? "imputed_value_floats" : "imputed_value_int64s";
    fillers_ = converted(required_list(node.attributes, {name}), type);
  }

  void infer(ShapeContext& context) const override {
    require_per_feature("the list of imputed values", fillers_.size(), context.shape(0));
    context.set_shape(0, context.shape(0));
  }

  void run(RunContext& context) const override {
    dispatch<float, double, int64_t, int32_t>(fillers_.type(), [&]<class T>() {
      const auto impute = [&](const auto is_missing) {
        map_features<T, T>(context, fillers_.size(),
                           [is_missing, fillers = fillers_.data<T>()](T x, int64_t feature) {
                             const T filler = fillers[feature];
                             return is_missing(x) ? filler : x;
                           });
      };
      if constexpr (std::is_integral_v<T>) {
        impute([missing = missing_integer_](T x) { return x == missing; });
      } else if (std::isnan(missing_float_)) {
        impute([](T x) { return std::isnan(x); });
      } else {
        impute([missing = missing_float_](T x) { return x == missing; });
      }
    });
  }

 private:
  float missing_float_;
  int64_t missing_integer_;
  Tensor fillers_;
};

SARD_OPERATORS({.name = "Imputer",
                .domain = kMlDomain,
                .signature = "X:T -> Y:T",
                .types = {{{"T", kFeatureTypes}}},
                .attributes = "imputed_value_floats:floats, imputed_value_int64s:ints, "
                              "replaced_value_float:float, replaced_value_int64:int",
                .traits = kInPlace,
                .create = make<Imputer>})

}  // namespace sard::ops::imputer_op

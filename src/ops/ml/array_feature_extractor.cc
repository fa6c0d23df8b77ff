#include "ops/common/element_width.h"
#include "ops/ml/ml_attributes.h"

namespace sard::ops::array_feature_extractor_op {

class ArrayFeatureExtractor final : public Operator {
 public:
  // A vector gives a matrix of one row, which the converters rely on.
  void infer(ShapeContext& context) const override {
    Dims shape = context.shape(0);
    SARD_REQUIRE(!shape.empty(), "X must have at least one axis");
    if (shape.rank() == 1) shape.insert(0, 1);
    shape.back() = context.has_shape(1) ? product(context.shape(1)) : Dim();
    context.set_shape(0, shape);
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    const std::span<const int64_t> indices = context.input(1).elements<int64_t>();
    const int64_t width = input.shape().back();
    for (const int64_t index : indices) {
      SARD_REQUIRE(index >= 0 && index < width, "index {} is not among the {} features of X", index,
                   width);
    }
    const int64_t count = std::ssize(indices);
    const auto extract = [&](int64_t first, int64_t last) {
      dispatch_width(input.type(), [&]<class T>() {
        T* output = context.output(0).data<T>() + first * count;
        for (int64_t row = first; row < last; ++row) {
          const T* features = input.data<T>() + row * width;
          for (const int64_t index : indices) *output++ = features[index];
        }
      });
    };
    context.threads().for_range(input.size() / width, rows_per_task(count), extract);
  }
};

SARD_OPERATORS({.name = "ArrayFeatureExtractor",
                .domain = kMlDomain,
                .signature = "X:T, Y:int64 -> Z:T",
                .types = {{{"T", kFeatureTypes | DType::kString}}},
                .create = make<ArrayFeatureExtractor>})

}  // namespace sard::ops::array_feature_extractor_op

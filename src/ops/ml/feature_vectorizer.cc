#include "ops/ml/ml_attributes.h"

namespace sard::ops::feature_vectorizer_op {

// Each input is cut, or padded with zeros, to its entry in `inputdimensions`.
class FeatureVectorizer final : public Operator {
 public:
  explicit FeatureVectorizer(const NodeInfo& node)
      : widths_(node.attributes.get_ints("inputdimensions")) {
    SARD_REQUIRE(widths_.empty() || widths_.size() == node.input_types.size(),
                 "inputdimensions has {} entries, but there are {} inputs", widths_.size(),
                 node.input_types.size());
    for (const int64_t width : widths_) {
      SARD_REQUIRE(width >= 0, "inputdimensions holds {}, which is negative", width);
    }
    // Converters mix element types, which one type variable cannot say.
    for (const Type& type : node.input_types) {
      SARD_REQUIRE(type.is_tensor() && kFeatureTypes.contains(type.element),
                   "an input is {}, but must be a tensor of: {}", type, kFeatureTypes);
    }
  }

  void infer(ShapeContext& context) const override {
    Dim rows;
    Dim columns = 0;
    for (size_t index = 0; index < context.input_count(); ++index) {
      Dims shape = context.has_shape(index) ? context.shape(index) : Dims{Dim(), Dim()};
      while (shape.rank() < 2) shape.insert(0, 1);
      rows = index == 0 ? shape[0] : unify(rows, shape[0], "the inputs' numbers of rows");
      columns = columns + (widths_.empty() ? product(shape.from(1)) : widths_[index]);
    }
    context.set_shape(0, {rows, columns});
  }

  void run(RunContext& context) const override {
    Tensor& output = context.output(0);
    const int64_t rows = output.dim(0);
    int64_t offset = 0;
    for (size_t index = 0; index < context.input_count(); ++index) {
      const Tensor& input = context.input(index);
      const int64_t given = input.size() / rows;
      const int64_t width = widths_.empty() ? given : widths_[index];
      if (width == 0) continue;
      const int64_t copied = std::min(given, width);
      dispatch<float, double, int64_t, int32_t>(input.type(), [&]<class T>() {
        for (int64_t row = 0; row < rows; ++row) {
          const T* x = input.data<T>() + row * given;
          float* y = output.data<float>() + row * output.dim(1) + offset;
          for (int64_t at = 0; at < copied; ++at) y[at] = static_cast<float>(x[at]);
          std::fill(y + copied, y + width, 0.0F);
        }
      });
      offset += width;
    }
  }

 private:
  Ints widths_;
};

SARD_OPERATORS({.name = "FeatureVectorizer",
                .domain = kMlDomain,
                .signature = "X...:any -> Y:float",
                .attributes = "inputdimensions:ints",
                .create = make<FeatureVectorizer>})

}  // namespace sard::ops::feature_vectorizer_op

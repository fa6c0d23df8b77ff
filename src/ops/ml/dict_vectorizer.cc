#include "ops/common/element_width.h"
#include "ops/ml/key_index.h"
#include "ops/ml/ml_attributes.h"

namespace sard::ops::dict_vectorizer_op {

// Keys that the vocabulary lacks are ignored, as scikit-learn ignores them.
class DictVectorizer final : public Operator {
 public:
  explicit DictVectorizer(const NodeInfo& node)
      : vocabulary_(required_list(node.attributes, {"int64_vocabulary", "string_vocabulary"})) {
    vocabulary_.require_type(node.input_types[0].key, "the vocabulary's keys");
  }

  void infer(ShapeContext& context) const override {
    context.set_shape(0, {1, vocabulary_.size()});
  }

  void run(RunContext& context) const override {
    const Value& map = context.input_value(0);
    const Tensor& values = map.map_values();
    Tensor output = Tensor::zeros(values.type(), {1, vocabulary_.size()});
    dispatch_width(values.type(), [&]<class T>() {
      vocabulary_.for_each(map.map_keys(), 0, values.size(), [&](int64_t at, int32_t column) {
        if (column != KeyIndex::kNotFound) output.data<T>()[column] = values.data<T>()[at];
      });
    });
    context.set_output(0, output);
  }

 private:
  KeyIndex vocabulary_;
};

SARD_OPERATORS({.name = "DictVectorizer",
                .domain = kMlDomain,
                .signature = "X:map(K,V) -> Y:V",
                .types = {{{"K", DType::kString | DType::kInt64},
                           {"V", (kFeatureTypes - DType::kInt32) | DType::kString}}},
                .attributes = "int64_vocabulary:ints, string_vocabulary:strings",
                .create = make<DictVectorizer>})

}  // namespace sard::ops::dict_vectorizer_op

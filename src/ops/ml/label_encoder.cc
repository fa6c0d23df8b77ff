// LabelEncoder and CategoryMapper, which replace each element by its entry in a table.
#include <numeric>

#include "ops/common/element_width.h"
#include "ops/ml/key_index.h"
#include "ops/ml/ml_attributes.h"
#include "tensor/convert.h"

namespace sard::ops::label_encoder_op {

constexpr TypeSet kStringOrInt64 = DType::kString | DType::kInt64;
constexpr TypeSet kLabelTypes = kFeatureTypes | DType::kString | DType::kInt16;

Tensor default_value(const Attributes& attributes, DType type) {
  if (attributes.has("default_tensor")) {
    const Tensor& given = attributes.get_tensor("default_tensor");
    SARD_REQUIRE(given.type() == type && given.size() == 1,
                 "default_tensor must be one {}, like the values, but is {}", type,
                 to_string(given));
    return given;
  }
  if (type == DType::kString) {
    return Tensor::scalar(std::string(attributes.get_string("default_string", "_Unused")));
  }
  return converted(kFloatTypes.contains(type)
                       ? Tensor::scalar(attributes.get_float("default_float", -0.0F))
                       : Tensor::scalar(attributes.get_int("default_int64", -1)),
                   type);
}

class Encoder final : public Operator {
 public:
  Encoder(const NodeInfo& node, const Tensor& keys, const Tensor& values)
      : keys_(keys), values_(values.type(), {values.size() + 1}) {
    SARD_REQUIRE(keys.size() == values.size(), "there are {} keys, but {} values", keys.size(),
                 values.size());
    SARD_REQUIRE(kFloatTypes.contains(keys.type()) || !kFloatTypes.contains(node.input_type(0)),
                 "the keys are of type {}, but X has {}", keys.type(), node.input_type(0));
    keys_.require_type(node.input_type(0), "the keys");
    const DType type = values.type();
    SARD_REQUIRE(kLabelTypes.contains(type), "the values are of type {}, but must be: {}", type,
                 kLabelTypes);
    copy_elements(type, default_value(node.attributes, type).bytes(), values_.bytes(), 1);
    copy_elements(type, values.bytes(), values_.bytes() + element_size(type), values.size());
  }

  void infer(ShapeContext& context) const override {
    context.set_type(0, {values_.type()});
    context.set_shape(0, context.shape(0));
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    context.threads().for_range(input.size(), KeyIndex::kGrain, [&](int64_t first, int64_t last) {
      dispatch_width(values_.type(), [&]<class T>() {
        const T* values = values_.data<T>() - KeyIndex::kNotFound;
        T* output = context.output(0).data<T>();
        keys_.for_each(input, first, last,
                       [&](int64_t at, int32_t position) { output[at] = values[position]; });
      });
    });
  }

 private:
  KeyIndex keys_;
  Tensor values_;  // after the default
};

// The input's type tells the direction.
std::unique_ptr<Operator> make_two_way(const NodeInfo& node, const Strings& texts,
                                       const Ints& numbers) {
  Tensor keys = Tensor::vector<std::string>(texts);
  Tensor values = Tensor::vector<int64_t>(numbers);
  if (node.input_type(0) != DType::kString) std::swap(keys, values);
  return std::make_unique<Encoder>(node, keys, values);
}

std::unique_ptr<Operator> make_category_mapper(const NodeInfo& node) {
  return make_two_way(node, node.attributes.get_strings("cats_strings"),
                      node.attributes.get_ints("cats_int64s"));
}

std::unique_ptr<Operator> make_class_encoder(const NodeInfo& node) {
  const Strings& classes = node.attributes.get_strings("classes_strings");
  Ints positions(classes.size());
  std::iota(positions.begin(), positions.end(), 0);
  return make_two_way(node, classes, positions);
}

std::unique_ptr<Operator> make_label_encoder(const NodeInfo& node) {
  return std::make_unique<Encoder>(
      node,
      required_list(node.attributes, {"keys_strings", "keys_int64s", "keys_floats", "keys_tensor"}),
      required_list(node.attributes,
                    {"values_strings", "values_int64s", "values_floats", "values_tensor"}));
}

SARD_OPERATORS(
    {.name = "CategoryMapper",
     .domain = kMlDomain,
     .signature = "X:T1 -> Y:T2",
     .types = {{{"T1", kStringOrInt64}, {"T2", kStringOrInt64}}},
     .attributes =
         "cats_int64s:ints, cats_strings:strings, default_int64:int, default_string:string",
     .create = make_category_mapper},
    {.name = "LabelEncoder",
     .domain = kMlDomain,
     .signature = "X:T1 -> Y:T2",
     .types = {{{"T1", kStringOrInt64}, {"T2", kStringOrInt64}}},
     .attributes = "classes_strings:strings, default_int64:int, default_string:string",
     .create = make_class_encoder},
    {.name = "LabelEncoder",
     .domain = kMlDomain,
     .since = 2,
     .signature = "X:T1 -> Y:T2",
     .types = {{{"T1", kLabelTypes}, {"T2", kLabelTypes}}},
     .attributes = "default_float:float, default_int64:int, default_string:string, "
                   "default_tensor:tensor, keys_floats:floats, keys_int64s:ints, "
                   "keys_strings:strings, keys_tensor:tensor, values_floats:floats, "
                   "values_int64s:ints, values_strings:strings, values_tensor:tensor",
     .create = make_label_encoder})

}  // namespace sard::ops::label_encoder_op

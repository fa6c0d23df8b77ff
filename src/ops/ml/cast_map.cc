#include <numeric>

#include "ops/cast/number_text.h"
#include "ops/common/element_width.h"
#include "ops/ml/ml_attributes.h"

namespace sard::ops::cast_map_op {

Tensor cast(const Tensor& values, DType type) {
  if (values.type() == type) return values;
  if (values.type() != DType::kString && type != DType::kString) return converted(values, type);
  Tensor result(type, values.shape());
  type == DType::kString ? numbers_to_text(values, result) : text_to_numbers(values, result, {});
  return result;
}

class CastMap final : public Operator {
 public:
  explicit CastMap(const NodeInfo& node) {
    constexpr DType kTypes[] = {DType::kFloat32, DType::kString, DType::kInt64};
    type_ =
        kTypes[node.attributes.get_choice<int>("cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"})];
    if (node.attributes.get_choice<bool>("map_form", {"DENSE", "SPARSE"})) {
      sparse_length_ = node.attributes.get_int("max_map", 1);
      SARD_REQUIRE(*sparse_length_ > 0, "max_map is {}, but must be positive", *sparse_length_);
    }
  }

  void infer(ShapeContext& context) const override {
    context.set_type(0, {type_});
    context.set_shape(0, {1, sparse_length_ ? Dim(*sparse_length_) : Dim()});
  }

  void run(RunContext& context) const override {
    const Value& map = context.input_value(0);
    const Tensor values = cast(map.map_values(), type_);
    const auto* keys = map.map_keys().data<int64_t>();
    const Array<int64_t> order(values.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](int64_t at) { return std::pair(keys[at], at); });
    Tensor output = Tensor::zeros(type_, {1, sparse_length_.value_or(values.size())});
    if (type_ == DType::kString) std::ranges::fill(output.elements<std::string>(), "0.f");
    dispatch_width(type_, [&]<class T>() {
      for (int64_t rank = 0; rank < order.size(); ++rank) {
        const int64_t place = sparse_length_ ? keys[order[rank]] : rank;
        SARD_REQUIRE(place >= 0 && place < output.size(),
                     "key {} is not between 0 and max_map - 1, which is {}", place,
                     output.size() - 1);
        output.data<T>()[place] = values.data<T>()[order[rank]];
      }
    });
    context.set_output(0, output);
  }

 private:
  DType type_;
  std::optional<int64_t> sparse_length_;
};

SARD_OPERATORS({.name = "CastMap",
                .domain = kMlDomain,
                .signature = "X:map(int64,V) -> Y:T",
                .types = {{{"V", DType::kString | DType::kFloat32},
                           {"T", DType::kString | DType::kFloat32 | DType::kInt64}}},
                .attributes = "cast_to:string, map_form:string, max_map:int",
                .create = make<CastMap>})

}  // namespace sard::ops::cast_map_op

#include "registry/operator.h"

namespace sard::ops::constant_op {

Tensor read_value(const Attributes& attributes) {
  SARD_REQUIRE(attributes.entries().size() == 1,
               "exactly one attribute must give the value, but there are {}",
               attributes.entries().size());
  const std::string& name = attributes.entries().begin()->first;
  if (name == "value_float") return Tensor::scalar(attributes.get_float(name));
  if (name == "value_floats") return Tensor::vector<float>(attributes.get_floats(name));
  if (name == "value_int") return Tensor::scalar(attributes.get_int(name));
  if (name == "value_ints") return Tensor::vector<int64_t>(attributes.get_ints(name));
  if (name == "value_string") return Tensor::scalar(std::string(attributes.get_string(name)));
  if (name == "value_strings") return Tensor::vector<std::string>(attributes.get_strings(name));
  return attributes.get_tensor(name).retained();
}

class Constant final : public Operator {
 public:
  explicit Constant(const NodeInfo& node) : value_(read_value(node.attributes)) {}

  void infer(ShapeContext& context) const override {
    context.set_type(0, {value_.type()});
    context.set_shape(0, to_dims(value_.shape()));
  }

  void run(RunContext& context) const override {
    copy_elements(value_.type(), value_.bytes(), context.output(0).bytes(), value_.size());
  }

 private:
  Tensor value_;
};

SARD_OPERATORS({.name = "Constant",
                .signature = "-> output:T",
                .types = {{{"T", kAllTypes}}},
                .attributes = "value:tensor, sparse_value:tensor, value_float:float, "
                              "value_floats:floats, value_int:int, value_ints:ints, "
                              "value_string:string, value_strings:strings",
                .create = make<Constant>})

}  // namespace sard::ops::constant_op

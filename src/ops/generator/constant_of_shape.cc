#include <algorithm>

#include "registry/operator.h"

namespace sard::ops::constant_of_shape_op {

class ConstantOfShape final : public Operator {
 public:
  explicit ConstantOfShape(const NodeInfo& node)
      : value_(node.attributes.has("value") ? node.attributes.get_tensor("value").clone()
                                            : Tensor::scalar(0.0F)) {
    SARD_REQUIRE(value_.size() == 1, "value must have one element, but has shape {}",
                 value_.shape());
  }

  void infer(ShapeContext& context) const override {
    context.set_type(0, {value_.type()});
    const Dim rank = context.shape(0, 1, "input")[0];
    if (rank.known()) context.set_shape(0, Dims::filled(rank.value(), Dim()));
    const Dims shape = context.dims(0);
    for (const Dim dim : shape) {
      SARD_REQUIRE(!dim.known() || dim.value() >= 0, "shape {} has a negative dimension", shape);
    }
    context.set_shape(0, shape);
  }

  void run(RunContext& context) const override {
    Tensor& output = context.output(0);
    // Equal bytes, as those of zero are, take the C library's faster way.
    const std::span bytes(value_.bytes(), element_size(output.type()));
    if (std::ranges::count(bytes, bytes[0]) == std::ssize(bytes)) {
      std::fill_n(output.bytes(), output.byte_size(), std::byte{bytes[0]});
      return;
    }
    switch (element_size(output.type())) {
      case 2: return fill<uint16_t>(output);
      case 4: return fill<uint32_t>(output);
      default: return fill<uint64_t>(output);
    }
  }

 private:
  template <class Bits>
  void fill(Tensor& output) const {
    std::fill_n(output.data<Bits>(), output.size(), Bits{*value_.data<Bits>()});
  }

  Tensor value_;
};

SARD_OPERATORS({.name = "ConstantOfShape",
                .since = 9,
                .signature = "input:int64 -> output:T2",
                .types = {{{"T2", kAllTypes - kComplexTypes - DType::kString}}},
                .attributes = "value:tensor",
                .shape_inputs = inputs_at(0),
                .create = make<ConstantOfShape>})

}  // namespace sard::ops::constant_of_shape_op

#include <algorithm>
#include <cstring>

#include "registry/operator.h"

namespace sard::ops::bit_cast_op {

class BitCast final : public Operator {
 public:
  explicit BitCast(const NodeInfo& node) : to_(node.attributes.get_dtype("to")) {
    const DType from = node.input_type(0);
    SARD_REQUIRE(element_bits(from) == element_bits(to_), "{} has {} bits, but {} has {}", from,
                 element_bits(from), to_, element_bits(to_));
  }

  void infer(ShapeContext& context) const override {
    context.set_type(0, {to_});
    context.set_shape(0, context.shape(0));
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    Tensor& output = context.output(0);
    if (to_ == DType::kBool) {
      // Other operators rely on a bool being 0 or 1.
      std::ranges::transform(input.elements<uint8_t>(), output.data<bool>(),
                             [](uint8_t byte) { return byte != 0; });
    } else {
      std::memcpy(output.bytes(), input.bytes(), input.byte_size());
    }
  }

 private:
  DType to_;
};

SARD_OPERATORS({.name = "BitCast",
                .since = 26,
                .signature = "input:T1 -> output:T2",
                .types = {{{"T1", kAllTypes - DType::kString}, {"T2", kAllTypes - DType::kString}}},
                .attributes = "to:int",
                .traits = kReadsRoundedHalves,
                .create = make<BitCast>})

}  // namespace sard::ops::bit_cast_op

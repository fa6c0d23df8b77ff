// The fused operator LowBitLinear, which MatMulNBits becomes. It multiplies in float at every
// accuracy level.
#include "ops/fused/fused_epilogue.h"
#include "ops/low_bit/low_bit_weights.h"
#include "vulkan/encoding/products.h"

namespace sard::vulkan::low_bit_linear_kernel {

constexpr size_t kLevels = 1;
constexpr size_t kScales = 4;
constexpr size_t kZeroPoints = 5;

class LowBitLinear final : public Kernel {
 public:
  explicit LowBitLinear(const KernelInfo& node)
      : shape_{node.attributes.get_int("K"), node.attributes.get_int("N"),
               node.attributes.get_int("block_size"),
               static_cast<int>(node.attributes.get_int("bits", 4))},
        has_zero_points_(node.has_input(kZeroPoints)),
        activation_(to_function(ops::product_parameters(node.attributes).activation)) {}

  void pack(Packer& packer) override {
    const ops::WeightParts<const Tensor*> parts = {
        packer.constant(kLevels), packer.constant(kScales), packer.constant(kZeroPoints), nullptr};
    if (parts.levels == nullptr || parts.scales == nullptr || parts.levels->size() == 0 ||
        (has_zero_points_ && parts.zero_points == nullptr)) {
      throw Unfit{"its weights are not constant"};
    }
    ops::require_weight_shapes(shape_, parts);
    Array<float> unpacked;
    const void* zeros_address = has_zero_points_ ? parts.zero_points->bytes() : nullptr;
    weights_ =
        RightSide(packer, ops::low_bit_source(shape_, parts, unpacked), kLevels, kScales,
                  fmt::format("{} columns of levels, with {}", shape_.columns, zeros_address));
  }

  void encode(Encoder& encoder) const override {
    Shape shape = encoder.input(0).shape();
    shape.back() = shape_.columns;
    encode_with_epilogue(encoder, shape, activation_, [&](Span output, const Epilogue& epilogue) {
      weights_.multiply(encoder, {.rows = output.size / shape_.columns,
                                  .depth = shape_.depth,
                                  .columns = shape_.columns,
                                  .left = {encoder.source(0), 0, shape_.depth},
                                  .output = {output, 0, shape_.columns},
                                  .epilogue = epilogue});
    });
  }

  double depth(std::span<const Shape> /*inputs*/) const override {
    return static_cast<double>(shape_.depth);
  }

 private:
  kernels::LowBitShape shape_;
  bool has_zero_points_;
  Function activation_;
  RightSide weights_;
};

std::vector<KernelDef> definitions() {
  return {{.name = "LowBitLinear",
           .domain = kFusedDomain,
           .attributes = "K N accuracy_level bits block_size weight_prepacked",
           .inputs = 6,
           .types = TypeSet(DType::kFloat32) | DType::kUint8,
           .host_inputs = inputs_at(kZeroPoints),
           .create = make<LowBitLinear>}};
}

}  // namespace sard::vulkan::low_bit_linear_kernel

// The fused operators Attention and GroupedAttention.
#include "vulkan/encoding/attention.h"
#include "ops/fused/strided_attention.h"

namespace sard::vulkan::attention_kernel {

class Attention final : public Kernel {
 public:
  void encode(Encoder& encoder) const override {
    encode_attention(encoder,
                     static_cast<const ops::StridedAttention&>(encoder.cpu_operator())
                         .prepared_shape(encoder.prepare_on_cpu()),
                     {encoder.target(), encoder.source(0), encoder.source(1), encoder.source(2),
                      encoder.source(3), encoder.source(4)});
  }

  // Twice the number of keys, which is usually the keys' longest axis.
  double depth(std::span<const Shape> inputs) const override {
    return inputs[1].empty() ? 0 : 2 * static_cast<double>(std::ranges::max(inputs[1]));
  }
};

std::vector<KernelDef> definitions() {
  constexpr TypeSet kTypes = kDeviceFloats | DType::kBool;
  return {{.name = "Attention",
           .domain = kFusedDomain,
           .inputs = 5,
           .types = kTypes,
           .create = make<Attention>},
          {.name = "GroupedAttention",
           .domain = kFusedDomain,
           .inputs = 7,
           .types = kTypes,
           .create = make<Attention>}};
}

}  // namespace sard::vulkan::attention_kernel

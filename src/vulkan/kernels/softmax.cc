// Softmax and LogSoftmax.
#include "ops/activation/activation_attributes.h"
#include "vulkan/encoding/kernel.h"
#include "vulkan/encoding/line_work.h"

namespace sard::vulkan::softmax_kernel {

class Softmax final : public Kernel {
 public:
  explicit Softmax(const KernelInfo& node)
      : attributes_(node), kind_(node.name() == "Softmax" ? codes::kSoftmax : codes::kLogSoftmax) {}

  void encode(Encoder& encoder) const override {
    encode_normalization(encoder, attributes_.lines(encoder.input(0).shape()), {kind_},
                         encoder.target());
  }

 private:
  ops::SoftmaxAttributes attributes_;
  uint32_t kind_;
};

std::vector<KernelDef> definitions() {
  return {{.name = "Softmax", .attributes = "axis", .create = make<Softmax>},
          {.name = "LogSoftmax", .attributes = "axis", .create = make<Softmax>}};
}

}  // namespace sard::vulkan::softmax_kernel

#include "registry/operator.h"
#include "vulkan/encoding/expression.h"
#include "vulkan/encoding/kernel.h"

namespace sard::vulkan::clip_kernel {

class Clip final : public Kernel {
 public:
  explicit Clip(const KernelInfo& node) : fixed_(node.cpu_operator.as_activation()) {}

  void encode(Encoder& encoder) const override {
    const bool floats = encoder.output().type() == DType::kFloat32;
    Expression expression(encoder);
    Expression::Term result = expression.input(0);
    if (fixed_) result = expression.apply(to_function(*fixed_), result);
    if (encoder.has_input(1)) {
      result = expression.apply({floats ? codes::kMaximum : codes::kIntegerMaximum}, result,
                                expression.input(1));
    }
    if (encoder.has_input(2)) {
      result = expression.apply({floats ? codes::kMinimum : codes::kIntegerMinimum}, result,
                                expression.input(2));
    }
    expression.write(result);
  }

 private:
  std::optional<kernels::Activation> fixed_;
};

std::vector<KernelDef> definitions() {
  return {{.name = "Clip",
           .attributes = "min max",
           .inputs = 3,
           .types = kDeviceTypes,
           .create = make<Clip>}};
}

}  // namespace sard::vulkan::clip_kernel

#include "vulkan/encoding/expression.h"
#include "vulkan/encoding/kernel.h"

namespace sard::vulkan::where_kernel {

class Where final : public Kernel {
 public:
  void encode(Encoder& encoder) const override {
    Expression expression(encoder);
    expression.write(expression.apply({codes::kSelect}, expression.input(0), expression.input(1),
                                      expression.input(2)));
  }
};

std::vector<KernelDef> definitions() {
  return {{.name = "Where", .inputs = 3, .types = kDeviceTypes, .create = make<Where>}};
}

}  // namespace sard::vulkan::where_kernel

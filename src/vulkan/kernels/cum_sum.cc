#include "ops/reduce/reduce_attributes.h"
#include "vulkan/encoding/kernel.h"

namespace sard::vulkan::cum_sum_kernel {

class CumSum final : public Kernel {
 public:
  explicit CumSum(const KernelInfo& node) : attributes_(node) {}

  void encode(Encoder& encoder) const override {
    const ops::Lines lines = attributes_.lines(encoder);
    const DType type = encoder.output().type();
    const int64_t words = lines.length * lines.inner * element_words(type);
    for (const Part part : encoder.parts(lines.outer, {words})) {
      encoder.launch(
          {.shader = "scan",
           .constants = {type == DType::kFloat32, element_words(type)},
           .parameters = {part.count * lines.inner, lines.length, lines.inner,
                          attributes_.exclusive, attributes_.reverse},
           .bindings = {part.of(encoder.target(), words), part.of(encoder.source(0), words)},
           .groups = groups_for(part.count * lines.inner),
           .loop_iterations = lines.length});
    }
  }

 private:
  ops::CumulativeAttributes attributes_;
};

std::vector<KernelDef> definitions() {
  return {{.name = "CumSum",
           .attributes = "exclusive reverse",
           .inputs = 2,
           .types = kIndexTypes | DType::kFloat32,
           .create = make<CumSum>}};
}

}  // namespace sard::vulkan::cum_sum_kernel

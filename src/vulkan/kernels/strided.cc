// The operators that are one strided copy. The CPU's operator plans it.
#include "vulkan/encoding/copies.h"
#include "vulkan/encoding/kernel.h"

namespace sard::vulkan::strided_kernel {

class Strided final : public Kernel {
 public:
  explicit Strided(const KernelInfo& node) {
    if (dynamic_cast<const ops::StridedCopyOperator*>(&node.cpu_operator) == nullptr)
      throw Unfit{"it is no strided copy"};
  }

  void encode(Encoder& encoder) const override {
    const auto& plan = *static_cast<const ops::StridedCopy*>(encoder.prepare_on_cpu().state.get());
    const DType type = encoder.output().type();
    const auto words = [&](int64_t bytes) {
      return bytes / element_size(type) * element_words(type);
    };
    Copy copy = {plan.byte_axes(), words(plan.from_byte_offset())};
    const int64_t run = words(copy.axes.back().size);
    for (Copy::Axis& axis : copy.axes)
      axis = {axis.size, words(axis.from_stride), words(axis.to_stride)};
    copy.axes.back() = {run, 1, 1};
    // Neighbouring threads then write neighbouring words.
    std::ranges::stable_sort(copy.axes, std::greater(), &Copy::Axis::to_stride);
    encode_copy(encoder, encoder.source(0), encoder.target(), std::move(copy));
  }
};

std::vector<KernelDef> definitions() {
  const auto row = [](std::string_view name, std::string_view attributes, size_t inputs) {
    return KernelDef{.name = name,
                     .attributes = attributes,
                     .inputs = inputs,
                     .types = kDeviceTypes,
                     .create = make<Strided>};
  };
  return {row("Transpose", "perm", 1),
          row("Slice", "starts ends axes", 5),
          row("Expand", "", 2),
          row("Tile", "", 3),
          row("DepthToSpace", "blocksize mode", 1),
          row("SpaceToDepth", "blocksize mode", 1)};
}

}  // namespace sard::vulkan::strided_kernel

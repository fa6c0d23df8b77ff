// Concat and Split.
#include "ops/movement/movement_attributes.h"
#include "vulkan/encoding/copies.h"
#include "vulkan/encoding/kernel.h"

namespace sard::vulkan::pieces_kernel {

class Pieces final : public Kernel {
 public:
  explicit Pieces(const KernelInfo& node)
      : joins_(node.name() == "Concat"),
        axis_(joins_ ? ops::concat_axis(node) : ops::split_axis(node)) {}

  void encode(Encoder& encoder) const override {
    const Tensor& whole = joins_ ? encoder.output() : encoder.input(0);
    const int64_t rows = product(whole.shape(), 0, normalize_axis(axis_, whole.rank()));
    const int64_t whole_row = word_count(whole) / rows;
    int64_t offset = 0;
    for (size_t index = 0; index < (joins_ ? encoder.input_count() : encoder.output_count());
         ++index) {
      const int64_t row = word_count(joins_ ? encoder.input(index) : encoder.output(index)) / rows;
      if (joins_) {
        encode_copy(encoder, encoder.source(index), encoder.target(),
                    {{{rows, row, whole_row}, {row, 1, 1}}, 0, offset});
      } else {
        encode_copy(encoder, encoder.source(0), encoder.target(index),
                    {{{rows, whole_row, row}, {row, 1, 1}}, offset, 0});
      }
      offset += row;
    }
  }

 private:
  bool joins_;
  int64_t axis_;
};

std::vector<KernelDef> definitions() {
  return {{.name = "Concat",
           .attributes = "axis",
           .inputs = kAnyNumber,
           .types = kDeviceTypes,
           .create = make<Pieces>},
          {.name = "Split",
           .attributes = "axis split num_outputs",
           .inputs = 2,
           .outputs = kAnyNumber,
           .types = kDeviceTypes,
           .create = make<Pieces>}};
}

}  // namespace sard::vulkan::pieces_kernel

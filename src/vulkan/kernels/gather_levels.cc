// GatherBlockQuantized of rows, from a constant matrix whose blocks lie along them.
#include "ops/low_bit/packed_levels.h"
#include "tensor/convert.h"
#include "vulkan/encoding/kernel.h"

namespace sard::vulkan::gather_levels_kernel {

enum Input : uint8_t { kData, kIndices, kScales, kZeroPoints };

class GatherLevels final : public Kernel {
 public:
  explicit GatherLevels(const KernelInfo& node)
      : type_(node.input_type(kData)),
        bits_(type_ == DType::kUint8 ? static_cast<int>(node.attributes.get_int("bits", 4)) : 4),
        block_size_(node.attributes.get_int("block_size", 128)),
        has_zero_points_(node.has_input(kZeroPoints)) {
    if (node.attributes.get_int("gather_axis", 0) != 0 || block_size_ == 0 ||
        std::abs(node.attributes.get_int("quantize_axis", 1)) != 1) {
      throw Unfit{"its GPU kernel gathers only rows that are cut into blocks"};
    }
  }

  void pack(Packer& packer) override {
    const Tensor* data = packer.constant(kData);
    const Tensor* scales = packer.constant(kScales);
    const Tensor* zeros = packer.constant(kZeroPoints);
    if (data == nullptr || scales == nullptr || (has_zero_points_ && zeros == nullptr) ||
        data->rank() != 2 || data->size() == 0) {
      throw Unfit{"its table is no constant matrix"};
    }
    rows_ = data->dim(0);
    width_ = data->dim(1) * (8 / given_bits());
    const int64_t blocks = ceil_div(width_, block_size_);
    if (scales->shape() != Shape{rows_, blocks} || rows_ * width_ > INT32_MAX ||
        (zeros != nullptr && zeros->shape() != Shape{rows_, ceil_div(blocks, 8 / given_bits())})) {
      throw Unfit{"its GPU kernel needs a scale for each block, and a smaller table"};
    }
    const int64_t words = ceil_div(rows_ * width_ * bits_, 32);
    levels_ = packer.pack(kData, "levels in words", words, [&](uint32_t* to) {
      Array<uint8_t> bytes(words * kWordBytes, 0);
      for (int64_t at = 0; at < rows_ * width_; ++at)
        ops::write_level(bytes.data(), at, bits_, level(data->data<uint8_t>(), at));
      std::memcpy(to, bytes.data(), bytes.size());
    });
    const void* zeros_address = zeros != nullptr ? zeros->bytes() : nullptr;
    const std::string layout = fmt::format("with zero points {} of {}", zeros_address, bits_);
    blocks_ = packer.pack(kScales, layout, 2 * scales->size(), [&](uint32_t* to) {
      const Tensor floats = converted(*scales, DType::kFloat32);
      for (int64_t at = 0; at < floats.size(); ++at) {
        const unsigned zero =
            zeros != nullptr
                ? level(zeros->data<uint8_t>() + at / blocks * zeros->dim(1), at % blocks)
            : type_ == DType::kUint4 ? 0
                                     : 1U << (bits_ - 1);
        to[2 * at] = Word(floats.data<float>()[at]).bits;
        to[2 * at + 1] = Word(static_cast<float>(zero)).bits;
      }
    });
  }

  void encode(Encoder& encoder) const override {
    const Tensor& output = encoder.output();
    encoder.launch({.shader = "gather_levels",
                    .constants = {bits_, encoder.input(kIndices).type() == DType::kInt64,
                                  output.type() == DType::kFloat16},
                    .parameters = {output.size(), rows_, width_, block_size_},
                    .bindings = {encoder.target(), encoder.status(), levels_,
                                 encoder.source(kIndices), blocks_},
                    .groups = groups_for(output.size()),
                    .written = 2});
  }

 private:
  // A tensor's narrow element takes a whole byte.
  int given_bits() const { return type_ == DType::kUint8 ? bits_ : 8; }

  // A signed one becomes unsigned, and 8 larger.
  unsigned level(const uint8_t* bytes, int64_t at) const {
    const unsigned given = ops::read_level(bytes, at, given_bits()) & ((1U << bits_) - 1);
    return type_ == DType::kInt4 ? given ^ 8 : given;
  }

  DType type_;
  int bits_;
  int64_t block_size_;
  bool has_zero_points_;
  int64_t rows_ = 0;
  int64_t width_ = 0;
  Span levels_;
  Span blocks_;
};

std::vector<KernelDef> definitions() {
  return {{.name = "GatherBlockQuantized",
           .domain = kMicrosoftDomain,
           .attributes = "bits block_size gather_axis quantize_axis",
           .inputs = 4,
           .types = kDeviceFloats | kIndexTypes | DType::kUint8 | DType::kUint4 | DType::kInt4,
           .host_inputs = inputs_at(kZeroPoints),
           .create = make<GatherLevels>}};
}

}  // namespace sard::vulkan::gather_levels_kernel

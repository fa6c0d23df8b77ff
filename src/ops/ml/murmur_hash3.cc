#include <bit>
#include <cstring>

#include "ops/ml/ml_attributes.h"

namespace sard::ops::murmur_hash3_op {

// Austin Appleby's MurmurHash3, in its x86 32-bit form.
uint32_t murmur_hash(const void* data, size_t size, uint32_t seed) {
  const auto mixed = [&](size_t at, size_t bytes) {
    uint32_t word = 0;
    std::memcpy(&word, static_cast<const std::byte*>(data) + at, bytes);
    return std::rotl(word * 0xCC9E2D51U, 15) * 0x1B873593U;
  };
  uint32_t hash = seed;
  size_t at = 0;
  for (; at + 4 <= size; at += 4) hash = std::rotl(hash ^ mixed(at, 4), 13) * 5 + 0xE6546B64U;
  hash ^= mixed(at, size - at) ^ static_cast<uint32_t>(size);
  hash = (hash ^ (hash >> 16)) * 0x85EBCA6BU;
  hash = (hash ^ (hash >> 13)) * 0xC2B2AE35U;
  return hash ^ (hash >> 16);
}

class MurmurHash3 final : public Operator {
 public:
  explicit MurmurHash3(const NodeInfo& node)
      : seed_(static_cast<uint32_t>(node.attributes.get_int("seed", 0))),
        type_(node.attributes.get_flag("positive", true) ? DType::kUint32 : DType::kInt32) {}

  void infer(ShapeContext& context) const override {
    context.set_type(0, {type_});
    context.set_shape(0, context.shape(0));
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    auto* hashes = context.output(0).data<uint32_t>();
    const int64_t width = element_size(input.type());
    for (int64_t at = 0; at < input.size(); ++at) {
      if (input.type() == DType::kString) {
        const std::string& text = input.data<std::string>()[at];
        hashes[at] = murmur_hash(text.data(), text.size(), seed_);
      } else {
        hashes[at] = murmur_hash(input.bytes() + at * width, width, seed_);
      }
    }
  }

 private:
  uint32_t seed_;
  DType type_;
};

SARD_OPERATORS({.name = "MurmurHash3",
                .domain = kMicrosoftDomain,
                .signature = "X:T1 -> Y:T2",
                .types = {{{"T1", kFeatureTypes | DType::kUint32 | DType::kUint64 | DType::kString},
                           {"T2", DType::kUint32 | DType::kInt32}}},
                .attributes = "positive:int, seed:int",
                .create = make<MurmurHash3>})

}  // namespace sard::ops::murmur_hash3_op

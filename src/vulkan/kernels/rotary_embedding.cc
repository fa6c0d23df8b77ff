// RotaryEmbedding, of ONNX and of com.microsoft. A negative position is left to the CPU.
#include "vulkan/encoding/attention.h"

namespace sard::vulkan::rotary_embedding_kernel {

class RotaryEmbedding final : public Kernel {
 public:
  explicit RotaryEmbedding(const KernelInfo& node)
      : is_standard_(node.definition.domain.empty()),
        heads_(node.attributes.get_int("num_heads", 0)),
        rotated_(node.attributes.get_int("rotary_embedding_dim", 0)),
        interleaved_(node.attributes.get_flag("interleaved")) {}

  void encode(Encoder& encoder) const override {
    const size_t cosines = is_standard_ ? 1 : 2;
    const size_t positions = is_standard_ ? 3 : 1;
    const int64_t columns = encoder.input(cosines).shape().back();
    Shape shape = encoder.input(0).shape();
    const bool is_merged = shape.rank() == 3;
    if (is_merged) {
      const int64_t depth = is_standard_ || rotated_ > 0 ? shape[2] / heads_ : 2 * columns;
      shape = {shape[0], shape[2] / depth, shape[1], depth};
    }
    const kernels::HeadStrides strides = ops::head_strides(shape, is_merged);
    // Without positions, the tables have a row for each token.
    const Shape& places = encoder.input(encoder.has_input(positions) ? positions : cosines).shape();
    HeadCopy copy = {.shape = shape,
                     .from = {encoder.source(0), strides},
                     .to = {encoder.target(), strides},
                     .places_kind = !encoder.has_input(positions) ? codes::kPlacesInOrder
                                    : places.rank() == 2          ? codes::kPlacesListed
                                                                  : codes::kPlacesFromStart,
                     .places = encoder.source(positions),
                     .pairs = rotated_ > 0 ? rotated_ / 2 : columns,
                     .interleaved = interleaved_,
                     .cosines = encoder.source(cosines),
                     .sines = encoder.source(cosines + 1),
                     .angle_stride = columns};
    if (copy.places_kind != codes::kPlacesFromStart)
      copy.place_strides = {places[0] == 1 ? 0 : places[1], places[1] == 1 ? 0 : 1};
    encode_head_copy(encoder, copy);
  }

 private:
  bool is_standard_;
  int64_t heads_;
  int64_t rotated_;
  bool interleaved_;
};

std::vector<KernelDef> definitions() {
  const auto row = [](std::string_view domain) -> KernelDef {
    return {.name = "RotaryEmbedding",
            .domain = domain,
            .attributes = "interleaved is_packed_batching num_heads rotary_embedding_dim scale",
            .inputs = 4,
            .types = TypeSet(DType::kFloat32) | DType::kInt64,
            .create = make<RotaryEmbedding>};
  };
  return {row(""), row(kMicrosoftDomain)};
}

}  // namespace sard::vulkan::rotary_embedding_kernel

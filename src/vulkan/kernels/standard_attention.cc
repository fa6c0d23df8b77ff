// ONNX's Attention, and the fused CachedAttention, whose cache is float16.
#include "vulkan/encoding/attention.h"

namespace sard::vulkan::standard_attention_kernel {

enum Input : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kLengths };

class Attention final : public Kernel {
 public:
  explicit Attention(const KernelInfo& node)
      : query_heads_(node.attributes.get_int("q_num_heads", 0)),
        key_heads_(node.attributes.get_int("kv_num_heads", 0)),
        scale_(ops::read_scale(node)),
        cap_(node.attributes.get_float("softcap", 0.0F)),
        window_{node.attributes.get_int("left_window_size", -1),
                node.attributes.get_flag("is_causal")
                    ? 0
                    : node.attributes.get_int("right_window_size", -1)},
        pads_mask_(node.opset >= 24) {
    if (ops::read_softmax_precision(node.attributes, DType::kFloat32) == DType::kFloat64)
      throw Unfit{"the GPU has no doubles"};
  }

  void encode(Encoder& encoder) const override {
    const Tensor& query = encoder.input(kQuery);
    const auto [keys, key_span] = whole(encoder, 0);
    const auto [values, value_span] = whole(encoder, 1);
    if (!encoder.has_output(0)) return;
    kernels::AttentionShape shape = ops::describe_attention(heads_of(query, query_heads_), keys,
                                                            values, query.rank() == 3, scale_);
    shape.cap = cap_;
    shape.window = window_;
    shape.position = encoder.has_input(kLengths) ? -1 : past_length(encoder);
    const Span lengths = last_keys(encoder, shape.keys);
    const Tensor* mask = encoder.optional_input(kMask);
    shape.mask = ops::mask_strides(mask);
    if (mask != nullptr && mask->rank() > 0 && (pads_mask_ || mask->shape().back() != 1))
      shape.keys = std::min(shape.keys, mask->shape().back());
    encode_attention(encoder, shape,
                     {.output = encoder.target(),
                      .query = encoder.source(kQuery),
                      .key = key_span,
                      .value = value_span,
                      .mask = encoder.source(kMask),
                      .last_keys = lengths,
                      .mask_is_bool = mask != nullptr && mask->type() == DType::kBool});
  }

  double depth(std::span<const Shape> inputs) const override {
    const auto length = [&](size_t input) {
      return input < inputs.size() && inputs[input].rank() > 2
                 ? inputs[input][inputs[input].rank() - 2]
                 : 0;
    };
    return 2 * static_cast<double>(length(kKey) + length(kPastKey));
  }

 private:
  static ops::Heads heads_of(const Tensor& tensor, int64_t heads) {
    if (tensor.rank() == 4) return {tensor.shape()};
    const Shape shape = to_shape(ops::split_hidden(to_dims(tensor.shape()), heads, "an input"));
    return {shape, ops::head_strides(shape, true)};
  }

  static int64_t past_length(const Encoder& encoder) {
    return encoder.has_input(kPastKey) ? encoder.input(kPastKey).dim(2) : 0;
  }

  // The keys (0) or the values (1), behind those of the past.
  std::pair<ops::Heads, Span> whole(Encoder& encoder, size_t part) const {
    const ops::Heads fresh = heads_of(encoder.input(kKey + part), key_heads_);
    const Tensor* past = encoder.optional_input(kPastKey + part);
    if (past == nullptr && !encoder.has_output(1 + part))
      return {fresh, encoder.source(kKey + part)};
    Shape shape = fresh.shape;
    shape[2] += past_length(encoder);
    const ops::Heads joined = {shape};
    const Span span =
        encoder.has_output(1 + part) ? encoder.target(1 + part) : encoder.temporary(product(shape));
    if (past != nullptr) {
      encode_head_copy(encoder,
                       {past->shape(),
                        {encoder.source(kPastKey + part), ops::head_strides(past->shape())},
                        {span, joined.strides}});
    }
    encode_head_copy(encoder, {fresh.shape,
                               {encoder.source(kKey + part), fresh.strides},
                               {span, joined.strides, past_length(encoder) * shape[3]},
                               past != nullptr && past->type() == DType::kFloat16});
    return {joined, span};
  }

  static Span last_keys(Encoder& encoder, int64_t keys) {
    if (!encoder.has_input(kLengths)) return {};
    const Tensor& lengths = encoder.input(kLengths);
    Tensor last(DType::kInt32, lengths.shape());
    for (int64_t batch = 0; batch < last.size(); ++batch) {
      const int64_t length = lengths.data<int64_t>()[batch];
      if (length < 0 || length > keys) throw Unfit{"a length is out of range"};
      last.data<int32_t>()[batch] = static_cast<int32_t>(length - 1);
    }
    return encoder.table(std::move(last));
  }

  int64_t query_heads_;
  int64_t key_heads_;
  std::optional<float> scale_;
  float cap_;
  kernels::KeyWindow window_;
  bool pads_mask_;
};

std::vector<KernelDef> definitions() {
  const auto row = [](std::string_view name, std::string_view domain) -> KernelDef {
    return {.name = name,
            .domain = domain,
            .attributes =
                "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
                "right_window_size scale softcap softmax_precision",
            .inputs = 7,
            .outputs = 3,
            .types = kDeviceFloats | DType::kBool,
            .host_inputs = inputs_at(kLengths),
            .create = make<Attention>};
  };
  return {row("Attention", ""), row("CachedAttention", kFusedDomain)};
}

}  // namespace sard::vulkan::standard_attention_kernel

// GroupQueryAttention. The sequences' lengths stay on the device, so one recording serves all
// tokens.
#include "ops/contrib/group_query_inputs.h"
#include "tensor/convert.h"
#include "vulkan/encoding/attention.h"

namespace sard::vulkan::group_query_attention_kernel {

using enum ops::group_query::Input;

class GroupQueryAttention final : public Kernel {
 public:
  explicit GroupQueryAttention(const KernelInfo& node)
      : heads_(node.attributes.get_int("num_heads")),
        key_heads_(node.attributes.get_int("kv_num_heads")),
        scale_(ops::read_scale(node)),
        cap_(node.attributes.get_float("softcap", 0.0F)),
        window_(node.attributes.get_int("local_window_size", -1)),
        is_causal_(node.attributes.get_flag("causal", true)),
        rotates_(node.attributes.get_flag("do_rotary")),
        interleaved_(node.attributes.get_flag("rotary_interleaved")) {
    if (node.has_input(kPositions) || node.attributes.get_int("smooth_softmax", 0) == 1 ||
        node.attributes.get_flag("sliding_window_cache")) {
      throw Unfit{"its GPU kernel has no position_ids, smooth softmax or sliding cache"};
    }
  }

  void encode(Encoder& encoder) const override {
    const Tensor& given = encoder.input(kQuery);
    const bool is_packed = !encoder.has_input(kKey);
    if (!encoder.has_output(0) || (!is_packed && encoder.input(kKey).dim(1) != given.dim(1)))
      throw Unfit{"its GPU kernel needs a key for each query, and an output"};
    const int64_t depth = given.dim(2) / (heads_ + (is_packed ? 2 * key_heads_ : 0));
    const int64_t longest =
        static_cast<int64_t>(to_double(encoder.input(kTotalLength), "the length"));
    const int64_t past = encoder.has_input(kPastKey) ? encoder.input(kPastKey).dim(2) : 0;
    const Shape queries = {given.dim(0), heads_, given.dim(1), depth};
    const ops::Heads cache = {{queries[0], key_heads_, std::max(longest, past), depth}};
    const HeadCopy step = {.places_kind = codes::kPlacesAfterPast,
                           .places = encoder.source(kLastKeys),
                           .fresh = queries[2],
                           .most_keys = longest,
                           .most_past = past,
                           .starts = queries[2] == longest};
    // Of the queries (0), keys (1) or values (2).
    const auto copy_of = [&](size_t part, const HeadsAt& to) {
      const size_t input = is_packed ? size_t{kQuery} : part;
      const int64_t width = encoder.input(input).dim(2);
      const int64_t first_head = is_packed && part > 0 ? heads_ + (part == 2 ? key_heads_ : 0) : 0;
      HeadCopy copy = step;
      copy.shape = {queries[0], part == 0 ? heads_ : key_heads_, queries[2], depth};
      copy.from = {encoder.source(input), {queries[2] * width, depth, width}, first_head * depth};
      copy.to = to;
      if (rotates_ && part < 2) add_rotation(encoder, copy);
      return copy;
    };
    const HeadsAt placed = {encoder.temporary(product(queries)), ops::head_strides(queries)};
    encode_head_copy(encoder, copy_of(0, placed));
    std::array<Span, 2> caches;
    for (const size_t part : {0, 1}) {
      caches[part] = place_past(encoder, part, cache, step);
      HeadCopy copy = copy_of(1 + part, {caches[part], cache.strides});
      copy.writes = codes::kWritesAfterPast;
      copy.rounds_to_half =
          encoder.has_input(kPastKey) && encoder.input(kPastKey).type() == DType::kFloat16;
      encode_head_copy(encoder, copy);
    }
    kernels::AttentionShape shape = ops::describe_attention({queries}, cache, cache, true, scale_);
    shape.keys = longest;
    shape.cap = cap_;
    shape.window = {window_ > 0 ? window_ - 1 : -1, is_causal_ ? 0 : -1};
    shape.position = step.starts ? 0 : -1;
    shape.mask = ops::mask_strides(encoder.optional_input(kAttentionBias));
    encode_attention(encoder, shape,
                     {.output = encoder.target(),
                      .query = placed.span,
                      .key = caches[0],
                      .value = caches[1],
                      .mask = encoder.source(kAttentionBias),
                      .last_keys = step.places});
  }

  double depth(std::span<const Shape> inputs) const override {
    const bool has_past = inputs[kPastKey].rank() == 4 && inputs[kQuery].rank() == 3;
    return has_past ? 2 * static_cast<double>(inputs[kPastKey][2] + inputs[kQuery][1]) : 1;
  }

 private:
  void add_rotation(Encoder& encoder, HeadCopy& copy) const {
    copy.pairs = copy.angle_stride = encoder.input(kCosines).dim(1);
    copy.interleaved = interleaved_;
    copy.cosines = encoder.source(kCosines);
    copy.sines = encoder.source(kSines);
  }

  // Returns the present keys (0) or values (1), which then lack only the fresh tokens.
  static Span place_past(Encoder& encoder, size_t part, const ops::Heads& cache, HeadCopy copy) {
    const size_t past = kPastKey + part;
    const size_t present = 1 + part;
    if (encoder.has_input(past) && encoder.has_output(present) &&
        encoder.grow_in_place(past, present))
      return encoder.target(present);
    const Span span = encoder.has_output(present) ? encoder.target(present)
                                                  : encoder.temporary(product(cache.shape));
    copy.shape = cache.shape;
    if (encoder.has_input(past))
      copy.from = {encoder.source(past), ops::head_strides(encoder.input(past).shape())};
    copy.to = {span, cache.strides};
    copy.writes = codes::kWritesAroundFresh;
    encode_head_copy(encoder, copy);
    return span;
  }

  int64_t heads_;
  int64_t key_heads_;
  std::optional<float> scale_;
  float cap_;
  int64_t window_;
  bool is_causal_;
  bool rotates_;
  bool interleaved_;
};

std::vector<KernelDef> definitions() {
  const auto row = [](std::string_view domain) -> KernelDef {
    return {.name = "GroupQueryAttention",
            .domain = domain,
            .attributes =
                "causal do_rotary kv_num_heads local_window_size num_heads rotary_interleaved "
                "scale sliding_window_cache smooth_softmax softcap",
            .inputs = 11,
            .outputs = 3,
            .types = kDeviceFloats | kIndexTypes,
            .create = make<GroupQueryAttention>};
  };
  return {row(kMicrosoftDomain), row(kFusedDomain)};
}

}  // namespace sard::vulkan::group_query_attention_kernel

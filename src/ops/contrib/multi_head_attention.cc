// MultiHeadAttention, and the fused operator of that name, whose cache stays float16.
#include <algorithm>
#include <limits>

#include "kernels/elementwise/elementwise.h"
#include "ops/attention/attention_core.h"
#include "ops/attention/heads.h"
#include "ops/attention/kv_cache.h"
#include "ops/contrib/formula.h"

namespace sard::ops::multi_head_attention_op {

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kBias,
  kMask,
  kAttentionBias,
  kPastKey,
  kPastValue,
  kPastLength,
  kIndirection,
};
enum Output : uint8_t { kY, kPresentKey, kPresentValue, kScores };

struct Plan {
  std::array<Projection, 3> projections;  // the queries, keys and values
  kernels::AttentionShape shape;
  bool has_beams = false;
  Shape mask_shape;
  Scratch<float> mask;
  Scratch<float> kernel;
};

class MultiHeadAttention final : public Operator {
 public:
  explicit MultiHeadAttention(const NodeInfo& node)
      : heads_(node.attributes.get_int("num_heads")),
        scale_(read_scale(node)),
        masked_score_(node.attributes.get_float("mask_filter_value", -10000.0F)),
        is_causal_(node.attributes.get_flag("unidirectional")),
        sources_{kQuery, node.has_input(kKey) ? kKey : kQuery, kValue} {
    if (!node.has_input(kValue)) sources_[2] = sources_[1];
    SARD_REQUIRE(heads_ > 0, "num_heads must be positive, but is {}", heads_);
    SARD_REQUIRE(node.has_input(kKey) || !node.has_input(kValue), "value is given without key");
    SARD_REQUIRE(node.has_input(kPastKey) == node.has_input(kPastValue),
                 "past_key and past_value must be given together");
    SARD_REQUIRE(
        node.has_input(kPastLength) || !node.has_input(kIndirection) || !node.has_input(kPastKey),
        "cache_indirection needs past_sequence_length");
  }

  void infer(ShapeContext& context) const override {
    std::array<Dims, 3> parts;
    for (size_t part = 0; part < parts.size(); ++part)
      parts[part] = heads_of(context.shape(sources_[part]), part);
    const auto& [query, key, value] = parts;
    const Dims y = attended_dims(query, key, value);
    context.set_shape(kY, {y[0], y[2], y[1] * y[3]});
    if (context.has_input(kBias)) {
      unify(context.shape(kBias, 1, "bias")[0], (query[3] + key[3] + value[3]) * heads_,
            "the length of bias and the sum of the hidden sizes");
    }
    const bool is_buffered = context.has_input(kPastKey) && context.has_input(kPastLength);
    Dim keys = infer_growing_caches(context, kPastKey, kPresentKey, y[0], key, value, is_buffered);
    if (is_buffered) {
      const int64_t kept = to_integer(context.value(kPastLength), "past_sequence_length");
      SARD_REQUIRE(
          kept >= 0 && kept <= keys.value() - key[2].value(),
          "past_sequence_length is {}, but the cache has room for {} tokens, {} of them new", kept,
          keys, key[2]);
      if (context.has_input(kIndirection)) {
        const Dims beams = context.shape(kIndirection, 3, "cache_indirection");
        SARD_REQUIRE(may_be_equal({beams[0] * beams[1], beams[2]}, {y[0], keys}),
                     "cache_indirection must have shape [batch, beams, {}] for {} sequences", keys,
                     y[0]);
      }
      keys = key[2] + kept;
    }
    const Dims scores = {y[0], heads_, y[2], keys};
    context.set_shape(kScores, scores);
    if (context.has_input(kAttentionBias))
      require_attention_bias(context.shape(kAttentionBias, 4, "attention_bias"), scores);
    if (context.has_input(kMask)) {
      Dims mask = context.shape(kMask);
      // It may have a flag for the whole buffer.
      if (is_buffered && mask.rank() == 2 && mask[1].value() > keys.value()) mask[1] = keys;
      require_mask(mask, scores);
    }
  }

  void prepare(PrepareContext& context) const override {
    Plan& plan = context.state<Plan>();
    int64_t bias_offset = 0;
    for (size_t part = 0; part < plan.projections.size(); ++part) {
      Projection& projection = plan.projections[part] = locate(context, part);
      // Keys and values that come as heads were a cache, and have their bias already.
      if (context.has_input(kBias) && context.input(projection.input).rank() != 4)
        projection.bias_offset = bias_offset;
      bias_offset += heads_ * projection.fresh.shape[3];
    }
    auto& [queries, keys, values] = plan.projections;
    const bool is_buffered = context.has_input(kPastKey) && context.has_input(kPastLength);
    const Heads cached = keys.plan(context, kPastKey, kPresentKey, is_buffered);
    kernels::AttentionShape& shape = plan.shape = describe_attention(
        queries.plan(context), cached, values.plan(context, kPastValue, kPresentValue, is_buffered),
        true, scale_);
    shape.has_half_cache = keys.type == DType::kFloat16;
    shape.position =
        is_buffered ? to_integer(context.input(kPastLength), "past_sequence_length") : keys.past;
    shape.keys = shape.position + keys.fresh.shape[2];
    plan.has_beams =
        is_buffered && context.has_input(kIndirection) && context.input(kIndirection).dim(1) > 1;
    if (is_causal_ && shape.queries > 1) shape.window.after = 0;
    plan_mask(context, plan);
    plan.kernel = plan_attention(context, shape);
  }

  void run(RunContext& context) const override {
    const Plan& plan = context.state<Plan>();
    const Tensor* bias = context.optional_input(kBias);
    const Tensor joined_mask = context.has_input(kMask) ? join_masks(context) : Tensor();
    const auto append = [&](int64_t batch, int64_t head) {
      for (size_t part = 0; part < plan.projections.size(); ++part)
        plan.projections[part].fill(context, batch, head, part > 0 ? plan.shape.position : 0, bias);
    };
    const kernels::HeadFiller fill = append;
    if (plan.has_beams) fill_heads(plan.shape, fill, context.threads());
    const auto cached = [&](size_t part) {
      const Tensor own = plan.projections[part].tensor(context);
      return plan.has_beams ? follow_beams(own, context.input(kIndirection), plan.shape) : own;
    };
    attend(
        plan.shape,
        {.query = plan.projections[0].tensor(context),
         .key = cached(1),
         .value = cached(2),
         .output = context.output(kY),
         .mask = context.has_input(kMask) ? &joined_mask : context.optional_input(kAttentionBias),
         .fill = plan.has_beams ? nullptr : &fill,
         .scores = {context.optional_output(kScores), ScoreStage::kMasked,
                    std::numeric_limits<float>::lowest()}},
        context.scratch(plan.kernel), context.threads());
  }

  double multiply_adds(const Call& call) const override {
    return static_cast<const Plan*>(call.state.get())->shape.multiply_adds();
  }

 private:
  // A copy in which each earlier token comes from the beam that made it.
  static Tensor follow_beams(const Tensor& cache, const Tensor& origins,
                             const kernels::AttentionShape& shape) {
    Tensor own(cache.type(), cache.shape());
    const int64_t beams = origins.dim(1);
    const int64_t row_bytes = cache.dim(3) * element_size(cache.type());
    const auto row = [&](int64_t batch, int64_t head, int64_t token) {
      return ((batch * shape.heads + head) * cache.dim(2) + token) * row_bytes;
    };
    for (int64_t batch = 0; batch < shape.batches; ++batch) {
      for (int64_t token = 0; token < shape.keys; ++token) {
        const int64_t beam = token < shape.position
                                 ? origins.data<int32_t>()[batch * cache.dim(2) + token]
                                 : batch % beams;
        SARD_REQUIRE(beam >= 0 && beam < beams, "cache_indirection names beam {} of {}", beam,
                     beams);
        for (int64_t head = 0; head < shape.heads; ++head) {
          std::copy_n(cache.bytes() + row(batch - batch % beams + beam, head, token), row_bytes,
                      own.bytes() + row(batch, head, token));
        }
      }
    }
    return own;
  }

  // How many of the three projections share this one's input.
  int64_t packed_with(size_t part) const { return std::ranges::count(sources_, sources_[part]); }

  Dims heads_of(const Dims& shape, size_t part) const {
    const std::string_view name = std::array{"query", "key", "value"}[sources_[part]];
    if (const int64_t count = packed_with(part); count > 1) {
      SARD_REQUIRE(shape.rank() == 5 && shape[2].may_be(heads_) && shape[3].may_be(count),
                   "a packed {} must have shape [batch, length, {}, {}, head size], but has {}",
                   name, heads_, count, shape);
      return {shape[0], heads_, shape[1], shape[4]};
    }
    if (part == 0 || shape.rank() != 4) return split_hidden(shape, heads_, name);
    unify(shape[1], heads_, "the input's number of heads and num_heads");
    return shape;
  }

  Projection locate(const PrepareContext& context, size_t part) const {
    const Tensor& input = context.input(sources_[part]);
    const Shape shape = to_shape(heads_of(to_dims(input.shape()), part));
    const int64_t count = packed_with(part);
    const Shape stored = {shape[0], heads_, shape[2], count * shape[3]};
    return {.input = sources_[part],
            .fresh = {shape, head_strides(stored, input.rank() != 4)},
            .offset = static_cast<int64_t>(part - sources_[part]) * shape[3]};
  }

  // Lengths, perhaps followed by starts or by offsets that only a GPU needs; or a flag for each
  // key.
  static void require_mask(const Dims& mask, const Dims& scores) {
    const Dim batch = scores[0];
    const bool fits = mask.rank() == 1 ? mask[0].may_be(batch) || mask[0].may_be(batch * 2) ||
                                             mask[0].may_be(batch * 3 + 2)
                      : mask.rank() == 2 ? (mask[0].may_be(batch) || mask[0].may_be(1)) &&
                                               (mask[1].may_be(scores[3]) || mask[1].may_be(1))
                                         : may_be_equal(mask, {batch, scores[2], scores[3]});
    SARD_REQUIRE(fits, "a mask of shape {} does not fit a batch of {} with {} queries and {} keys",
                 mask, batch, scores[2], scores[3]);
  }

  static void plan_mask(PrepareContext& context, Plan& plan) {
    const Tensor* bias = context.optional_input(kAttentionBias);
    plan.mask_shape = bias != nullptr ? bias->shape() : Shape{1, 1, 1, 1};
    if (context.has_input(kMask)) {
      plan.mask_shape[0] = plan.shape.batches;
      if (context.input(kMask).rank() == 3) plan.mask_shape[2] = plan.shape.queries;
      plan.mask_shape[3] = plan.shape.keys;
      plan.mask = context.reserve<float>(product(plan.mask_shape));
    }
    plan.shape.mask = to_head_strides(broadcast_strides(plan.mask_shape));
  }

  // What is added to the scores: the mask and any attention bias together.
  Tensor join_masks(RunContext& context) const {
    const Plan& plan = context.state<Plan>();
    const Tensor* bias = context.optional_input(kAttentionBias);
    const Shape& shape = plan.mask_shape;
    const kernels::HeadStrides steps = mask_strides(bias);
    for (int64_t index = 0; shape[3] > 0 && index < product(shape, 0, 3); ++index) {
      const int64_t batch = index / shape[2] / shape[1];
      const int64_t query = index % shape[2];
      float* row = context.scratch(plan.mask) + index * shape[3];
      mask_row(context.input(kMask), plan.shape, batch, query, row);
      if (bias == nullptr) continue;
      const int64_t offset = steps.offset(batch, index / shape[2] % shape[1], query);
      kernels::apply_binary(kernels::Binary::kAdd, row, bias->data<float>() + offset, row,
                            shape[3]);
    }
    return Tensor::borrow(DType::kFloat32, shape, context.scratch(plan.mask));
  }

  void mask_row(const Tensor& mask, const kernels::AttentionShape& shape, int64_t batch,
                int64_t query, float* row) const {
    const auto* entries = mask.data<int32_t>();
    if (mask.rank() == 1) {
      const int64_t begin = mask.size() == 2 * shape.batches ? entries[shape.batches + batch] : 0;
      for (int64_t key = 0; key < shape.keys; ++key)
        row[key] = key >= begin && key < entries[batch] ? 0 : masked_score_;
      return;
    }
    const int64_t columns = mask.shape().back();
    const int64_t own_batch = mask.dim(0) == 1 ? 0 : batch;
    entries += (mask.rank() == 3 ? own_batch * shape.queries + query : own_batch) * columns;
    for (int64_t key = 0; key < shape.keys; ++key)
      row[key] = entries[columns == 1 ? 0 : key] > 0 ? 0 : masked_score_;
  }

  int64_t heads_;
  std::optional<float> scale_;
  float masked_score_;
  bool is_causal_;
  std::array<size_t, 3> sources_;  // the inputs that hold the queries, keys and values
};

SARD_OPERATORS(
    {.name = "MultiHeadAttention",
     .domain = kMicrosoftDomain,
     .signature = "query:T, key?:T, value?:T, bias?:T, key_padding_mask?:int32, "
                  "attention_bias?:T, past_key?:T, past_value?:T, "
                  "past_sequence_length?:int32, cache_indirection?:int32 -> "
                  "output:T, present_key?:T, present_value?:T, qk?:T",
     .types = {{{"T", kHalfTypes | DType::kFloat32}}},
     .attributes = "mask_filter_value:float, num_heads:int, scale:float, unidirectional:int",
     .shape_inputs = inputs_at(kPastLength),
     .traits = kWidensHalves,
     .kv_cache = KvCachePorts{kPastKey, kPresentKey},
     .create = make<MultiHeadAttention>})

}  // namespace sard::ops::multi_head_attention_op

// Attention, and the fused CachedAttention. That one's cache may stay float16, and with
// `buffered_lengths` its keys, or its past, are a buffer as in buffered_sequence.
#include "ops/attention/attention_core.h"
#include "ops/attention/heads.h"
#include "ops/attention/kv_cache.h"
#include "registry/operator.h"

namespace sard::ops::attention_op {

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kMask,
  kPastKey,
  kPastValue,
  kLengths,
  kBufferedLengths
};
enum Output : uint8_t { kY, kPresentKey, kPresentValue, kScores };

struct Plan {
  kernels::AttentionShape shape;
  int64_t covered_keys = 0;  // by the mask
  Projection keys;
  Projection values;
  Scratch<kernels::KeySequence> sequences;
  Scratch<float> kernel;
};

class Attention final : public Operator {
 public:
  explicit Attention(const NodeInfo& node)
      : query_heads_(node.attributes.get_int("q_num_heads", 0)),
        key_heads_(node.attributes.get_int("kv_num_heads", 0)),
        scale_(read_scale(node)),
        cap_(node.attributes.get_float("softcap", 0.0F)),
        window_{node.attributes.get_int("left_window_size", -1),
                node.attributes.get_int("right_window_size", -1)},
        pads_mask_(node.opset >= 24),
        // Nothing is computed in less precision than float, whatever is asked for.
        wants_double_(read_softmax_precision(node.attributes, DType::kFloat32) == DType::kFloat64) {
    SARD_REQUIRE(window_.before >= -1 && window_.after >= -1,
                 "the window's sizes must be at least -1, but are {} and {}", window_.before,
                 window_.after);
    if (node.attributes.get_flag("is_causal")) window_.after = 0;
    const int64_t stage = node.attributes.get_int("qk_matmul_output_mode", 0);
    SARD_REQUIRE(stage >= 0 && stage <= 3, "qk_matmul_output_mode must be 0 to 3, but is {}",
                 stage);
    shown_stage_ = static_cast<ScoreStage>(stage);
    SARD_REQUIRE(node.has_input(kPastKey) == node.has_input(kPastValue),
                 "past_key and past_value must be given together");
    SARD_REQUIRE(!node.has_input(kPastKey) || !node.has_input(kLengths),
                 "nonpad_kv_seqlen cannot be given with past_key and past_value");
  }

  void infer(ShapeContext& context) const override {
    const int rank = context.shape(kQuery).rank();
    SARD_REQUIRE(rank == 3 || rank == 4, "Q must have rank 3 or 4");
    const Dims key = split_heads(context.shape(kKey, rank, "K"), key_heads_);
    const Dims value = split_heads(context.shape(kValue, rank, "V"), key_heads_);
    const Dims y = attended_dims(split_heads(context.shape(kQuery), query_heads_), key, value);
    const bool is_buffered = context.has_input(kBufferedLengths);
    const Dim keys = infer_growing_caches(context, kPastKey, kPresentKey, y[0], key, value,
                                          is_buffered && context.has_input(kPastKey));
    context.set_shape(kY, rank == 4 ? y : Dims{y[0], y[2], y[1] * y[3]});
    context.set_shape(kScores, {y[0], y[1], y[2], keys});
    for (const size_t lengths : {kLengths, kBufferedLengths}) {
      if (!context.has_input(lengths)) continue;
      unify(context.shape(lengths, 1, "nonpad_kv_seqlen")[0], y[0],
            "the length of nonpad_kv_seqlen and the batch size");
    }
    if (context.has_input(kMask) && !context.shape(kMask).empty()) {
      const Dims mask = context.shape(kMask);
      require_broadcastable(mask, {y[0], y[1], y[2], mask.back()}, "attn_mask");
      const Dim excess = mask.back() - keys;
      SARD_REQUIRE(is_buffered || !excess.known() || excess.value() <= 0 || mask.back().is(1),
                   "attn_mask has {} columns for {} keys", mask.back(), keys);
    }
  }

  void prepare(PrepareContext& context) const override {
    Plan& plan = context.state<Plan>();
    plan.keys = {kKey, heads_of(context.input(kKey), key_heads_)};
    plan.values = {kValue, heads_of(context.input(kValue), key_heads_)};
    const bool has_buffers = context.has_input(kBufferedLengths) && context.has_input(kPastKey);
    const Heads keys = plan.keys.plan(context, kPastKey, kPresentKey, has_buffers);
    const Heads values = plan.values.plan(context, kPastValue, kPresentValue, has_buffers);
    const Tensor& query = context.input(kQuery);
    kernels::AttentionShape& shape = plan.shape =
        describe_attention(heads_of(query, query_heads_), keys, values, query.rank() == 3, scale_);
    shape.has_half_cache = plan.keys.type == DType::kFloat16;
    shape.cap = cap_;
    shape.window = window_;
    shape.position = plan.keys.past;
    const Tensor* mask = context.optional_input(kMask);
    shape.mask = mask_strides(mask);
    const bool pads =
        mask != nullptr && mask->rank() > 0 && (pads_mask_ || mask->shape().back() != 1);
    plan.covered_keys = pads ? std::min(shape.keys, mask->shape().back()) : shape.keys;
    plan.sequences = context.reserve<kernels::KeySequence>(shape.batches);
    plan.kernel = plan_attention(context, shape);
  }

  void run(RunContext& context) const override {
    const Plan& plan = context.state<Plan>();
    const kernels::KeySequence* sequences = list_sequences(context);
    const auto append = [&](int64_t batch, int64_t head) {
      const int64_t kept = context.has_input(kBufferedLengths)
                               ? sequences[batch].keys - plan.keys.fresh.shape[2]
                               : plan.keys.past;
      SARD_REQUIRE(kept >= 0, "a sequence is shorter than its new tokens");
      plan.keys.fill(context, batch, head, kept);
      plan.values.fill(context, batch, head, kept);
    };
    const kernels::HeadFiller fill = append;
    attend(plan.shape,
           {.query = context.input(kQuery),
            .key = plan.keys.tensor(context),
            .value = plan.values.tensor(context),
            .output = context.output(kY),
            .mask = context.optional_input(kMask),
            .sequences = sequences,
            .fill = plan.keys.cache || plan.values.cache ? &fill : nullptr,
            .wants_double = wants_double_,
            .scores = {context.optional_output(kScores), shown_stage_}},
           context.scratch(plan.kernel), context.threads());
  }

 private:
  static Dims split_heads(const Dims& shape, int64_t heads) {
    if (shape.rank() == 4) {
      SARD_REQUIRE(heads == 0 || shape[1].may_be(heads),
                   "an attribute asks for {} heads, but the input has {}", heads, shape[1]);
      return shape;
    }
    SARD_REQUIRE(heads > 0, "inputs of rank 3 need positive q_num_heads and kv_num_heads");
    return split_hidden(shape, heads, "an input");
  }

  static Heads heads_of(const Tensor& tensor, int64_t heads) {
    const Shape shape = to_shape(split_heads(to_dims(tensor.shape()), heads));
    return {shape, head_strides(shape, tensor.rank() == 3)};
  }

  static const kernels::KeySequence* list_sequences(RunContext& context) {
    const Plan& plan = context.state<Plan>();
    const kernels::AttentionShape& shape = plan.shape;
    kernels::KeySequence* sequences = context.scratch(plan.sequences);
    for (int64_t batch = 0; batch < shape.batches; ++batch) {
      sequences[batch] = {plan.covered_keys, shape.position};
      if (const Tensor* lengths = context.optional_input(kBufferedLengths))
        sequences[batch] = buffered_sequence(shape, context.optional_input(kMask),
                                             lengths->data<int64_t>()[batch]);
      if (!context.has_input(kLengths)) continue;
      const int64_t length = context.input(kLengths).data<int64_t>()[batch];
      SARD_REQUIRE(length >= 0 && length <= shape.keys,
                   "nonpad_kv_seqlen holds {}, but there are {} keys", length, shape.keys);
      sequences[batch] = {std::min(length, plan.covered_keys), length - shape.queries};
    }
    return sequences;
  }

  int64_t query_heads_;
  int64_t key_heads_;
  std::optional<float> scale_;
  float cap_;
  kernels::KeyWindow window_;
  bool pads_mask_;  // A mask's single column is then the first key's alone.
  bool wants_double_;
  ScoreStage shown_stage_;
};

constexpr OperatorDef definition(int since, std::string_view signature) {
  return {.name = "Attention",
          .since = since,
          .signature = signature,
          .types = {{{"T1", kFloatTypes}, {"T2", kFloatTypes}, {"U", kNumberTypes | DType::kBool}}},
          .attributes =
              "is_causal:int, kv_num_heads:int, left_window_size:int, q_num_heads:int, "
              "qk_matmul_output_mode:int, right_window_size:int, scale:float, "
              "softcap:float, softmax_precision:int",
          .traits = kWidensHalves,
          .kv_cache = KvCachePorts{kPastKey, kPresentKey},
          .create = make<Attention>};
}

SARD_OPERATORS(
    definition(23,
               "Q:T1, K:T1, V:T2, attn_mask?:U, past_key?:T1, past_value?:T2 -> "
               "Y:T1, present_key?:T1, present_value?:T2, qk_matmul_output?:T1"),
    definition(
        24,
        "Q:T1, K:T1, V:T2, attn_mask?:U, past_key?:T1, past_value?:T2, nonpad_kv_seqlen?:int64 -> "
        "Y:T1, present_key?:T1, present_value?:T2, qk_matmul_output?:T1"))

}  // namespace sard::ops::attention_op

#include <algorithm>

#include "kernels/normalize.h"
#include "ops/attention/heads.h"
#include "ops/contrib/attend.h"
#include "ops/contrib/formula.h"
#include "ops/contrib/rotary_tables.h"

namespace sard::ops::group_query_attention_op {

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastKeys,
  kTotalLength,
  kCosines,
  kSines,
  kPositions,
  kAttentionBias,
  kSinks,
  kKeyScale,
  kValueScale,
  kQueryNorm,
  kKeyNorm,
  kQueryLengths,
};
enum Output : uint8_t { kY, kPresentKey, kPresentValue, kScores };

struct Plan {
  kernels::AttentionShape shape;  // of one sequence, with a full cache
  int64_t fresh = 0;              // the keys that each sequence is given
  int64_t longest = 0;
  Scratch<float> queries;
  std::array<Scratch<float>, 2> caches;  // unless they are outputs
  Scratch<float> kernel;
};

// Where one sequence of the batch stands.
struct Progress {
  int64_t batch;
  bool starts;    // the cache is begun anew, and the tokens may be followed by padding
  int64_t past;   // keys that are kept
  int64_t fresh;  // keys that are appended
  int64_t keys;   // that are attended to
  int64_t first_query;
};

class GroupQueryAttention final : public Operator {
 public:
  explicit GroupQueryAttention(const NodeInfo& node)
      : heads_(node.attributes.get_int("num_heads")),
        key_heads_(node.attributes.get_int("kv_num_heads")),
        scale_(node.attributes.get_float("scale", 0.0F)),
        is_packed_(!node.has_input(kKey)),
        is_causal_(node.attributes.get_flag("causal", true)),
        rotates_(node.attributes.get_flag("do_rotary")),
        interleaved_(node.attributes.get_flag("rotary_interleaved")),
        window_(node.attributes.get_int("local_window_size", -1)),
        cap_(node.attributes.get_float("softcap", 0.0F)),
        softmax_{
            .has_sink = node.attributes.get_int("smooth_softmax", 0) == 1 || node.has_input(kSinks),
            .shows_weights = node.attributes.get_int("qk_output", 0) == 2} {
    const float epsilon = node.attributes.get_float("qk_norm_epsilon", 1e-6F);
    epsilons_ = {node.attributes.get_float("q_norm_epsilon", epsilon),
                 node.attributes.get_float("k_norm_epsilon", epsilon)};
    SARD_REQUIRE(key_heads_ > 0 && heads_ > 0 && heads_ % key_heads_ == 0,
                 "num_heads, {}, must be a positive multiple of kv_num_heads, {}", heads_,
                 key_heads_);
    SARD_REQUIRE(node.has_input(kKey) == node.has_input(kValue) &&
                     node.has_input(kPastKey) == node.has_input(kPastValue),
                 "keys and values must be given together");
    SARD_REQUIRE(!rotates_ || (node.has_input(kCosines) && node.has_input(kSines)),
                 "do_rotary needs cos_cache and sin_cache");
    SARD_REQUIRE(window_ == -1 || (window_ > 0 && is_causal_),
                 "local_window_size must be -1, or positive with causal attention, but is {}",
                 window_);
    SARD_REQUIRE(
        node.attributes.get_string("k_quant_type", "NONE") == "NONE" &&
            node.attributes.get_string("v_quant_type", "NONE") == "NONE" &&
            !node.attributes.get_flag("sliding_window_cache"),
        ErrorCode::kUnsupported,
        "the cache can be neither quantized nor sliding; export the model with a plain one");
  }

  void infer(ShapeContext& context) const override {
    const Dims query = query_heads(context.shape(kQuery, 3, "query"));
    const Dim batch = query[0];
    const Dim depth = query[3];
    context.set_shape(kY, {batch, query[2], depth * heads_});
    const auto require_shape = [&](size_t index, const Dims& expected, std::string_view name) {
      SARD_REQUIRE(!context.has_input(index) ||
                       may_be_equal(context.shape(index, expected.rank(), name), expected),
                   "{} must have shape {}", name, expected);
    };
    const Dim fresh = is_packed_ ? query[2] : context.shape(kKey, 3, "key")[1];
    const Dim past = context.has_input(kPastKey) ? context.shape(kPastKey, 4, "past_key")[2] : 0;
    for (const size_t part : {0, 1}) {
      require_shape(kKey + part, {batch, fresh, depth * key_heads_}, part == 0 ? "key" : "value");
      require_shape(kPastKey + part, {batch, key_heads_, past, depth},
                    part == 0 ? "past_key" : "past_value");
      require_shape(kQueryNorm + part, {depth}, part == 0 ? "q_norm_weight" : "k_norm_weight");
      context.set_shape(kPresentKey + part, {batch, key_heads_, Dim(), depth});
    }
    require_shape(kSinks, {heads_}, "head_sink");
    require_shape(kQueryLengths, {batch}, "query_seqlens");
    unify(product(context.shape(kLastKeys)), batch, "the size of seqlens_k and the batch size");
    if (rotates_) {
      require_rotary_tables(context.shape(kCosines, 2, "cos_cache"),
                            context.shape(kSines, 2, "sin_cache"), depth);
    }
    if (rotates_ && context.has_input(kPositions))
      require_shape(kPositions, {batch, query[2]}, "position_ids");
    const int64_t longest = to_integer(context.value(kTotalLength), "total_sequence_length");
    SARD_REQUIRE(longest >= 0, "total_sequence_length is {}", longest);
    const Dims scores = {batch, heads_, query[2], longest};
    context.set_shape(kScores, scores);
    if (context.has_input(kAttentionBias))
      require_attention_bias(context.shape(kAttentionBias, 4, "attention_bias"), scores);
    // A cache that is longer than the sequences is a buffer to be filled.
    for (const size_t output : {kPresentKey, kPresentValue})
      context.set_shape(output, {batch, key_heads_, std::max(longest, past.value()), depth});
  }

  void prepare(PrepareContext& context) const override {
    Plan& plan = context.state<Plan>();
    Shape query = to_shape(query_heads(to_dims(context.input(kQuery).shape())));
    const int64_t batches = std::exchange(query[0], 1);
    plan.fresh = context.input(is_packed_ ? kQuery : kKey).dim(1);
    plan.longest = to_integer(context.input(kTotalLength), "total_sequence_length");
    const int64_t past = context.has_input(kPastKey) ? context.input(kPastKey).dim(2) : 0;
    const Shape cache = {1, key_heads_, std::max(plan.longest, past), query[3]};
    kernels::AttentionShape& shape = plan.shape = describe_attention(query, cache, cache);
    shape.query = shape.output = head_strides(query, true);
    shape.scale = attention_scale(scale_, shape.depth);
    shape.cap = cap_;
    if (context.has_input(kAttentionBias))
      shape.mask = attention_bias_strides(context.input(kAttentionBias).shape());
    plan.queries = context.reserve<float>(product(query));
    for (const size_t part : {0, 1}) {
      if (!context.has_output(kPresentKey + part))
        plan.caches[part] = context.reserve<float>(checked_mul(batches, product(cache)));
    }
    plan.kernel = context.reserve<float>(kernels::attention_scratch_size(shape, context.threads()));
  }

  void run(RunContext& context) const override {
    const Plan& plan = context.state<Plan>();
    Tensor* scores = context.optional_output(kScores);
    if (scores != nullptr) std::ranges::fill(scores->elements<float>(), 0.0F);
    for (int64_t batch = 0; plan.shape.depth > 0 && batch < context.input(kQuery).dim(0); ++batch) {
      const Progress progress = progress_of(context, batch);
      kernels::AttentionShape shape = plan.shape;
      shape.keys = progress.keys;
      if (is_causal_) shape.causal_offset = progress.first_query;
      if (window_ > 0 && window_ < plan.longest)
        shape.window_offset = progress.first_query + 1 - window_;
      SoftmaxOptions options = softmax_;
      options.sinks = floats(context, kSinks);
      options.shown_keys = plan.longest;
      if (scores != nullptr)
        options.shown = scores->data<float>() + batch * heads_ * shape.queries * plan.longest;
      attend(shape,
             {place_queries(context, progress), fill_cache(context, progress, 0),
              fill_cache(context, progress, 1),
              floats(context, kAttentionBias, batch * shape.mask.batch),
              context.output(kY).data<float>() + batch * shape.output.batch},
             options, context.scratch(plan.kernel), context.threads());
    }
  }

  double multiply_adds(const Call& call) const override {
    return 2.0 * static_cast<double>(call.output(kY).size()) *
           static_cast<double>(static_cast<const Plan*>(call.state.get())->longest);
  }

 private:
  static const float* floats(const RunContext& context, size_t input, int64_t offset = 0) {
    return context.has_input(input) ? context.input(input).data<float>() + offset : nullptr;
  }

  Dims query_heads(const Dims& input) const {
    const int64_t others = is_packed_ ? checked_mul(key_heads_, 2) : 0;
    Dims heads = split_hidden(input, checked_add(heads_, others), "query");
    heads[1] = heads_;
    return heads;
  }

  static Progress progress_of(const RunContext& context, int64_t batch) {
    const Plan& plan = context.state<Plan>();
    const Tensor* lengths = context.optional_input(kQueryLengths);
    const int64_t keys = int64_t{context.input(kLastKeys).data<int32_t>()[batch]} + 1;
    const int64_t fresh = lengths != nullptr ? lengths->data<int32_t>()[batch] : plan.fresh;
    const int64_t queries = lengths != nullptr ? fresh : plan.shape.queries;
    const bool starts = lengths == nullptr && queries == plan.longest && fresh == queries;
    const int64_t past = starts ? 0 : keys - fresh;
    const int64_t cached = context.has_input(kPastKey) ? context.input(kPastKey).dim(2) : 0;
    SARD_REQUIRE(fresh >= 0 && fresh <= plan.fresh, "query_seqlens has {} for a chunk of {}", fresh,
                 plan.fresh);
    SARD_REQUIRE(keys > 0 && keys <= plan.longest && past >= 0 && past <= cached,
                 "seqlens_k has {}, which does not fit {} cached and {} new tokens with a "
                 "total_sequence_length of {}",
                 keys - 1, cached, fresh, plan.longest);
    return {batch, starts, past, fresh, keys, starts ? 0 : keys - queries};
  }

  // One token's head of the queries (0), keys (1) or values (2), as it was given.
  const float* given_head(const RunContext& context, size_t part, int64_t batch, int64_t token,
                          int64_t head) const {
    const Tensor& input = context.input(is_packed_ ? size_t{kQuery} : part);
    if (is_packed_ && part > 0) head += heads_ + (part == 2 ? key_heads_ : 0);
    return input.data<float>() + (batch * input.dim(1) + token) * input.dim(2) +
           head * context.state<Plan>().shape.depth;
  }

  // Copies that head, and normalizes and turns it if it is a query or key.
  void place_head(const RunContext& context, const Progress& progress, size_t part, int64_t token,
                  int64_t head, float* to) const {
    const int64_t depth = context.state<Plan>().shape.depth;
    const float* from = given_head(context, part, progress.batch, token, head);
    if (part < 2 && context.has_input(kQueryNorm + part)) {
      kernels::rms_normalize_rows({epsilons_[part], floats(context, kQueryNorm + part)}, from, to,
                                  1, depth);
      from = to;
    }
    if (part < 2 && rotates_) {
      const Tensor& cosines = context.input(kCosines);
      const RotaryTables tables = {cosines, context.input(kSines), cosines.dim(1), interleaved_};
      tables.rotate(from, to, depth, position_of(context, progress, part, token));
    } else if (from != to) {
      std::copy_n(from, depth, to);
    }
  }

  static int64_t position_of(const RunContext& context, const Progress& progress, size_t part,
                             int64_t token) {
    // Padding takes a position that is sure to be in the tables.
    if (context.has_input(kQueryLengths) && token >= progress.fresh) return 0;
    const Tensor* listed = context.optional_input(kPositions);
    if (listed == nullptr) return (part == 0 ? progress.first_query : progress.past) + token;
    if (progress.starts) return checked_add(*listed->data<int64_t>(), token);
    SARD_REQUIRE(token < listed->dim(1), "position_ids has no position for key {}", token);
    return listed->data<int64_t>()[progress.batch * listed->dim(1) + token];
  }

  const float* place_queries(const RunContext& context, const Progress& progress) const {
    if (!is_packed_ && !rotates_ && !context.has_input(kQueryNorm))
      return given_head(context, 0, progress.batch, 0, 0);
    const Plan& plan = context.state<Plan>();
    float* queries = context.scratch(plan.queries);
    context.threads().for_range(plan.shape.queries * heads_, rows_per_task(plan.shape.depth),
                                [&](int64_t at, int64_t end) {
                                  for (; at < end; ++at)
                                    place_head(context, progress, 0, at / heads_, at % heads_,
                                               queries + at * plan.shape.depth);
                                });
    return queries;
  }

  // `which` is 0 for the keys and 1 for the values.
  const float* fill_cache(const RunContext& context, const Progress& progress, size_t which) const {
    const Plan& plan = context.state<Plan>();
    const int64_t depth = plan.shape.depth;
    const int64_t head_size = plan.shape.key.head;
    float* cache = context.has_output(kPresentKey + which)
                       ? context.output(kPresentKey + which).data<float>()
                       : context.scratch(plan.caches[which]);
    cache += progress.batch * plan.shape.key.batch;
    context.threads().for_range(
        key_heads_, rows_per_task(head_size), [&](int64_t head, int64_t end) {
          for (; head < end; ++head) {
            float* to = cache + head * head_size;
            if (progress.past > 0) {
              const Tensor& past = context.input(kPastKey + which);
              const int64_t row = (progress.batch * key_heads_ + head) * past.dim(2);
              to = std::copy_n(past.data<float>() + row * depth, progress.past * depth, to);
            }
            for (int64_t token = 0; token < progress.fresh; ++token, to += depth)
              place_head(context, progress, 1 + which, token, head, to);
            std::fill(to, cache + (head + 1) * head_size, 0.0F);
          }
        });
    return cache;
  }

  int64_t heads_;
  int64_t key_heads_;
  float scale_;
  bool is_packed_;
  bool is_causal_;
  bool rotates_;
  bool interleaved_;
  int64_t window_;  // the keys that a query sees, its own among them; -1 for all
  float cap_;
  SoftmaxOptions softmax_;
  std::array<float, 2> epsilons_;
};

SARD_OPERATORS(
    {.name = "GroupQueryAttention",
     .domain = kMicrosoftDomain,
     .signature = "query:T, key?:T, value?:T, past_key?:T, past_value?:T, seqlens_k:int32, "
                  "total_sequence_length:int32, cos_cache?:T, sin_cache?:T, position_ids?:int64, "
                  "attention_bias?:T, head_sink?:T, k_scale?:float, v_scale?:float, "
                  "q_norm_weight?:T, k_norm_weight?:T, query_seqlens?:int32 -> "
                  "output:T, present_key?:T, present_value?:T, output_qk?:T",
     .types = {{{"T", kHalfTypes | DType::kFloat32}}},
     .attributes = "causal:int, do_rotary:int, k_norm_epsilon:float, k_quant_type:string, "
                   "kv_cache_bit_width:int, kv_num_heads:int, local_window_size:int, "
                   "num_heads:int, q_norm_epsilon:float, qk_norm_epsilon:float, qk_output:int, "
                   "rotary_interleaved:int, scale:float, sliding_window_cache:int, "
                   "smooth_softmax:int, softcap:float, v_quant_type:string",
     .shape_inputs = inputs_at(kTotalLength),
     .traits = kWidensHalves,
     .create = make<GroupQueryAttention>})

}  // namespace sard::ops::group_query_attention_op

// GroupQueryAttention, and the fused operator of that name, whose cache stays float16.
#include <algorithm>

#include "kernels/elementwise/cast.h"
#include "kernels/reduce/normalize.h"
#include "ops/attention/attention_core.h"
#include "ops/attention/heads.h"
#include "ops/attention/kv_cache.h"
#include "ops/contrib/formula.h"
#include "ops/contrib/group_query_inputs.h"
#include "ops/contrib/rotary_tables.h"

namespace sard::ops::group_query_attention_op {

using enum group_query::Input;
enum Output : uint8_t { kY, kPresentKey, kPresentValue, kScores };

// Where one sequence of the batch stands.
struct Progress {
  bool starts;      // the cache is begun anew, and the tokens may be followed by padding
  int64_t dropped;  // tokens that have slid out of the cache
  KvCache::Length cached;
  kernels::KeySequence attended;
};

struct Plan {
  kernels::AttentionShape shape;  // with the keys of the longest sequence
  int64_t longest = 0;            // with the tokens that have slid out
  int64_t fresh = 0;              // the keys that each sequence is given
  std::array<std::optional<KvCache>, 2> caches;
  // Of a sliding cache: with room for the fresh tokens, for a step that pushes others out.
  std::array<std::optional<KvCache>, 2> stages;
  Scratch<float> queries;    // if they are rearranged
  Scratch<float> wide_rows;  // one for each head, before it is rounded
  Array<float> zeros;        // the sinks of smooth_softmax; null without it
  Scratch<Progress> progress;
  Scratch<kernels::KeySequence> sequences;
  Scratch<float> kernel;
};

class GroupQueryAttention final : public Operator {
 public:
  explicit GroupQueryAttention(const NodeInfo& node)
      : heads_(node.attributes.get_int("num_heads")),
        key_heads_(node.attributes.get_int("kv_num_heads")),
        scale_(read_scale(node)),
        cache_type_(node.has_input(kPastKey) ? node.input_type(kPastKey) : DType::kFloat32),
        is_packed_(!node.has_input(kKey)),
        is_causal_(node.attributes.get_flag("causal", true)),
        rotates_(node.attributes.get_flag("do_rotary")),
        interleaved_(node.attributes.get_flag("rotary_interleaved")),
        window_(node.attributes.get_int("local_window_size", -1)),
        slides_(node.attributes.get_flag("sliding_window_cache")),
        cap_(node.attributes.get_float("softcap", 0.0F)),
        shown_stage_(node.attributes.get_int("qk_output", 0) == 2 ? ScoreStage::kProbabilities
                                                                  : ScoreStage::kMasked),
        is_smooth_(node.attributes.get_int("smooth_softmax", 0) == 1) {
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
    SARD_REQUIRE(node.attributes.get_string("k_quant_type", "NONE") == "NONE" &&
                     node.attributes.get_string("v_quant_type", "NONE") == "NONE",
                 ErrorCode::kUnsupported,
                 "the cache cannot be quantized; export the model with a plain one");
    SARD_REQUIRE(
        !slides_ || (window_ > 0 && node.has_input(kPastKey) && node.output_count == kScores),
        "sliding_window_cache needs local_window_size, a past and a present, and no output_qk");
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
    SARD_REQUIRE(!slides_ || past.value() >= window_,
                 "a sliding cache of {} tokens cannot hold a window of {}", past, window_);
    // A cache that is longer than the sequences is a buffer to be filled.
    for (const size_t output : {kPresentKey, kPresentValue})
      context.set_shape(output,
                        {batch, key_heads_, std::max(slides_ ? 0 : longest, past.value()), depth});
  }

  void prepare(PrepareContext& context) const override {
    Plan& plan = context.state<Plan>();
    const Shape query = to_shape(query_heads(to_dims(context.input(kQuery).shape())));
    plan.fresh = context.input(is_packed_ ? kQuery : kKey).dim(1);
    const int64_t longest = to_integer(context.input(kTotalLength), "total_sequence_length");
    const int64_t past = context.has_input(kPastKey) ? context.input(kPastKey).dim(2) : 0;
    const Shape cache = {query[0], key_heads_, std::max(slides_ ? 0 : longest, past), query[3]};
    const Shape stage = {cache[0], cache[1], checked_add(past, plan.fresh), cache[3]};
    for (const size_t part : {0, 1}) {
      plan.caches[part] = {context, kPastKey + part, kPresentKey + part, cache_type_, cache};
      if (slides_)
        plan.stages[part] = {context, kPastKey + part, Projection::kNone, cache_type_, stage};
    }
    kernels::AttentionShape& shape = plan.shape =
        describe_attention({query, head_strides(query, true)}, {cache}, {cache}, true, scale_);
    plan.longest = longest;
    shape.keys = slides_ ? std::min(longest, stage[2]) : longest;
    shape.has_half_cache = cache_type_ == DType::kFloat16;
    shape.cap = cap_;
    shape.window = {window_ > 0 ? window_ - 1 : -1, is_causal_ ? 0 : -1};
    shape.mask = mask_strides(context.optional_input(kAttentionBias));
    if (rearranges_queries(context)) plan.queries = context.reserve<float>(product(query));
    plan.wide_rows = context.reserve<float>(checked_mul(cache[0], key_heads_, cache[3]));
    if (is_smooth_ && plan.zeros.empty()) plan.zeros = Array<float>(heads_, 0.0F);
    plan.progress = context.reserve<Progress>(shape.batches);
    plan.sequences = context.reserve<kernels::KeySequence>(shape.batches);
    plan.kernel = plan_attention(context, shape);
  }

  void run(RunContext& context) const override {
    const Plan& plan = context.state<Plan>();
    Progress* progress = context.scratch(plan.progress);
    kernels::KeySequence* sequences = context.scratch(plan.sequences);
    bool evicts = false;
    for (int64_t batch = 0; batch < plan.shape.batches; ++batch) {
      const Progress& own = progress[batch] = progress_of(context, batch);
      sequences[batch] = own.attended;
      evicts |= slides_ && own.cached.past + own.cached.fresh > context.input(kPastKey).dim(2);
    }
    const auto& caches = evicts ? plan.stages : plan.caches;
    kernels::AttentionShape shape = plan.shape;
    if (evicts) shape.key = shape.value = head_strides(caches[0]->tensor(context).shape());
    const auto append = [&](int64_t batch, int64_t head) {
      float* wide = context.scratch(plan.wide_rows) + (batch * key_heads_ + head) * shape.depth;
      for (const size_t part : {1, 2}) {
        caches[part - 1]->append(
            context, batch, head, progress[batch].cached, [&](int64_t token, void* row) {
              if (cache_type_ == DType::kFloat32)
                return place_head(context, part, batch, token, head, static_cast<float*>(row));
              place_head(context, part, batch, token, head, wide);
              kernels::convert_halves(DType::kFloat32, wide, cache_type_, row, shape.depth);
            });
      }
    };
    const kernels::HeadFiller fill = append;
    attend(shape,
           {.query = place_queries(context),
            .key = caches[0]->tensor(context),
            .value = caches[1]->tensor(context),
            .output = context.output(kY),
            .mask = context.optional_input(kAttentionBias),
            .sinks =
                context.has_input(kSinks) ? context.input(kSinks).data<float>() : plan.zeros.data(),
            .sequences = sequences,
            .fill = &fill,
            .scores = {context.optional_output(kScores), shown_stage_, 0}},
           context.scratch(plan.kernel), context.threads());
    if (evicts) keep_latest(context);
  }

  double multiply_adds(const Call& call) const override {
    return static_cast<const Plan*>(call.state.get())->shape.multiply_adds();
  }

 private:
  bool rearranges_queries(const CallView& context) const {
    return is_packed_ || rotates_ || context.has_input(kQueryNorm);
  }

  Dims query_heads(const Dims& input) const {
    const int64_t others = is_packed_ ? checked_mul(key_heads_, 2) : 0;
    Dims heads = split_hidden(input, checked_add(heads_, others), "query");
    heads[1] = heads_;
    return heads;
  }

  // Of so many tokens, the latest ones that the cache holds. A full one that slides drops all that
  // no window can see any more, so that it seldom has to move.
  int64_t held(const CallView& context, int64_t tokens) const {
    const int64_t capacity = slides_ ? context.input(kPastKey).dim(2) : tokens;
    return tokens <= capacity ? tokens
                              : tokens - round_up(tokens - capacity, capacity - window_ + 1);
  }

  void keep_latest(const RunContext& context) const {
    const Plan& plan = context.state<Plan>();
    for (const size_t part : {0, 1}) {
      const Tensor stage = plan.stages[part]->tensor(context);
      const int64_t row_bytes = stage.dim(3) * element_size(cache_type_);
      const auto keep = [&](int64_t batch, int64_t head) {
        const Progress& progress = context.scratch(plan.progress)[batch];
        const int64_t count = held(context, progress.dropped + progress.attended.keys);
        const int64_t first =
            (batch * key_heads_ + head) * stage.dim(2) + progress.attended.keys - count;
        plan.caches[part]->append(context, batch, head, {0, count}, [&](int64_t token, void* row) {
          std::copy_n(stage.bytes() + (first + token) * row_bytes, row_bytes,
                      static_cast<std::byte*>(row));
        });
      };
      fill_heads(plan.shape, keep, context.threads());
    }
  }

  Progress progress_of(const RunContext& context, int64_t batch) const {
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
    SARD_REQUIRE(keys > 0 && keys <= plan.longest && past >= 0 && (slides_ || past <= cached),
                 "seqlens_k has {}, which does not fit {} cached and {} new tokens with a "
                 "total_sequence_length of {}",
                 keys - 1, cached, fresh, plan.longest);
    const int64_t dropped = past - held(context, past);
    return {starts,
            dropped,
            {past - dropped, fresh},
            {.keys = keys - dropped,
             .position = starts ? 0 : keys - dropped - queries,
             .mask_offset = dropped}};
  }

  // Copies one token's head of the queries (0), keys (1) or values (2), and normalizes and turns it
  // if it is a query or key.
  void place_head(const RunContext& context, size_t part, int64_t batch, int64_t token,
                  int64_t head, float* to) const {
    const int64_t depth = context.state<Plan>().shape.depth;
    const Tensor& input = context.input(is_packed_ ? size_t{kQuery} : part);
    if (is_packed_ && part > 0) head += heads_ + (part == 2 ? key_heads_ : 0);
    const float* from =
        input.data<float>() + (batch * input.dim(1) + token) * input.dim(2) + head * depth;
    if (part < 2 && context.has_input(kQueryNorm + part)) {
      kernels::rms_normalize_rows({epsilons_[part], context.input(kQueryNorm + part).data<float>()},
                                  from, to, 1, depth);
      from = to;
    }
    if (part < 2 && rotates_) {
      const Tensor& cosines = context.input(kCosines);
      const RotaryTables tables = {cosines, context.input(kSines), cosines.dim(1), interleaved_};
      tables.rotate(from, to, depth, position_of(context, part, batch, token));
    } else if (from != to) {
      std::copy_n(from, depth, to);
    }
  }

  static int64_t position_of(const RunContext& context, size_t part, int64_t batch, int64_t token) {
    const Progress& progress = context.scratch(context.state<Plan>().progress)[batch];
    // Padding takes a position that is sure to be in the tables.
    if (context.has_input(kQueryLengths) && token >= progress.cached.fresh) return 0;
    const Tensor* listed = context.optional_input(kPositions);
    if (listed == nullptr)
      return progress.dropped + (part == 0 ? progress.attended.position : progress.cached.past) +
             token;
    if (progress.starts) return checked_add(*listed->data<int64_t>(), token);
    SARD_REQUIRE(token < listed->dim(1), "position_ids has no position for key {}", token);
    return listed->data<int64_t>()[batch * listed->dim(1) + token];
  }

  Tensor place_queries(const RunContext& context) const {
    if (!rearranges_queries(context)) return context.input(kQuery);
    const Plan& plan = context.state<Plan>();
    const kernels::AttentionShape& shape = plan.shape;
    float* queries = context.scratch(plan.queries);
    const auto place = [&](int64_t row, int64_t end) {
      for (; row < end; ++row) {
        for (int64_t head = 0; head < heads_; ++head) {
          place_head(context, 0, row / shape.queries, row % shape.queries, head,
                     queries + row * shape.query.row + head * shape.depth);
        }
      }
    };
    if (shape.depth > 0)
      context.threads().for_range(shape.batches * shape.queries, rows_per_task(shape.query.row),
                                  place);
    return Tensor::borrow(DType::kFloat32, context.output(kY).shape(), queries);
  }

  int64_t heads_;
  int64_t key_heads_;
  std::optional<float> scale_;
  DType cache_type_;
  bool is_packed_;
  bool is_causal_;
  bool rotates_;
  bool interleaved_;
  int64_t window_;  // the keys that a query sees, its own among them; -1 for all
  bool slides_;
  float cap_;
  ScoreStage shown_stage_;
  bool is_smooth_;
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
     .kv_cache = KvCachePorts{kPastKey, kPresentKey},
     .create = make<GroupQueryAttention>})

}  // namespace sard::ops::group_query_attention_op

#include <cmath>

#include "base/work_meter.h"
#include "ops/attention/attention_mask.h"
#include "ops/attention/heads.h"
#include "ops/common/strided_copy.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::attention_op {

enum Input : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kLengths };
enum Output : uint8_t { kY, kPresentKey, kPresentValue, kScores };
enum class Stage : uint8_t { kProduct, kCapped, kMasked, kProbabilities };

// Joins the past and the new keys, or values, as [batch, heads, length, depth].
struct Cache {
  bool is_joined = false;
  Shape shape;
  StridedCopy past;
  StridedCopy fresh;
  Scratch<std::byte> memory;  // unless it is an output
};

struct Plan {
  kernels::AttentionShape shape;
  int64_t past = 0;
  Cache keys;
  Cache values;
  Scratch<float> fused;
};

class Attention final : public Operator {
 public:
  explicit Attention(const NodeInfo& node)
      : query_heads_(node.attributes.get_int("q_num_heads", 0)),
        key_heads_(node.attributes.get_int("kv_num_heads", 0)),
        cap_(node.attributes.get_float("softcap", 0.0F)),
        window_{node.attributes.get_int("left_window_size", -1),
                node.attributes.get_int("right_window_size", -1)},
        pads_mask_(node.opset >= 24) {
    if (node.attributes.has("scale")) scale_ = node.attributes.get_float("scale");
    SARD_REQUIRE(window_.before >= -1 && window_.after >= -1,
                 "the window's sizes must be at least -1, but are {} and {}", window_.before,
                 window_.after);
    if (node.attributes.get_flag("is_causal")) window_.after = 0;
    const int64_t stage = node.attributes.get_int("qk_matmul_output_mode", 0);
    SARD_REQUIRE(stage >= 0 && stage <= 3, "qk_matmul_output_mode must be 0 to 3, but is {}",
                 stage);
    shown_stage_ = static_cast<Stage>(stage);
    SARD_REQUIRE(node.has_input(kPastKey) == node.has_input(kPastValue),
                 "past_key and past_value must be given together");
    SARD_REQUIRE(!node.has_input(kPastKey) || !node.has_input(kLengths),
                 "nonpad_kv_seqlen cannot be given with past_key and past_value");
    // Nothing is computed in less precision than float, whatever is asked for.
    in_double_ = read_softmax_precision(node.attributes, DType::kFloat32) == DType::kFloat64 ||
                 node.input_type(kQuery) == DType::kFloat64 ||
                 node.input_type(kValue) == DType::kFloat64;
    is_fused_ = !in_double_ && node.output_count <= kScores;
  }

  void infer(ShapeContext& context) const override {
    const int rank = context.shape(kQuery).rank();
    SARD_REQUIRE(rank == 3 || rank == 4, "Q must have rank 3 or 4");
    const Dims key = split_heads(context.shape(kKey, rank, "K"), key_heads_);
    const Dims value = split_heads(context.shape(kValue, rank, "V"), key_heads_);
    const Dims y = attended_dims(split_heads(context.shape(kQuery), query_heads_), key, value);
    Dim past = 0;
    if (context.has_input(kPastKey)) {
      past = context.shape(kPastKey, 4, "past_key")[2];
      for (const auto& [index, depth] : {std::pair(kPastKey, key[3]), {kPastValue, value[3]}}) {
        const Dims expected = {y[0], key[1], past, depth};
        SARD_REQUIRE(may_be_equal(context.shape(index, 4, "past_value"), expected),
                     "{} must have shape {}", index == kPastKey ? "past_key" : "past_value",
                     expected);
      }
    }
    const Dim keys = past + key[2];
    context.set_shape(kY, rank == 4 ? y : Dims{y[0], y[2], y[1] * y[3]});
    context.set_shape(kPresentKey, {y[0], key[1], keys, key[3]});
    context.set_shape(kPresentValue, {y[0], key[1], keys, value[3]});
    context.set_shape(kScores, {y[0], y[1], y[2], keys});
    if (context.has_input(kLengths)) {
      unify(context.shape(kLengths, 1, "nonpad_kv_seqlen")[0], y[0],
            "the length of nonpad_kv_seqlen and the batch size");
    }
    if (context.has_input(kMask) && !context.shape(kMask).empty()) {
      const Dims mask = context.shape(kMask);
      require_broadcastable(mask, {y[0], y[1], y[2], mask.back()}, "attn_mask");
      const Dim excess = mask.back() - keys;
      SARD_REQUIRE(!excess.known() || excess.value() <= 0 || mask.back().is(1),
                   "attn_mask has {} columns for {} keys", mask.back(), keys);
    }
  }

  void prepare(PrepareContext& context) const override {
    Plan& plan = context.state<Plan>();
    const Shape query = heads_of(context.input(kQuery), query_heads_);
    const bool heads_last = context.input(kQuery).rank() == 3;
    plan.past = context.has_input(kPastKey) ? context.input(kPastKey).dim(2) : 0;
    plan_cache(context, 0, plan.keys);
    plan_cache(context, 1, plan.values);
    kernels::AttentionShape& shape = plan.shape =
        describe_attention(query, plan.keys.shape, plan.values.shape);
    shape.query = head_strides(query, heads_last);
    shape.key = head_strides(plan.keys.shape, heads_last && !plan.keys.is_joined);
    shape.value = head_strides(plan.values.shape, heads_last && !plan.values.is_joined);
    shape.output = head_strides({query[0], query[1], query[2], shape.value_depth}, heads_last);
    shape.scale = scale_.value_or(shape.scale);
    shape.cap = cap_;
    if (is_fused_)
      plan.fused =
          context.reserve<float>(kernels::attention_scratch_size(shape, context.threads()));
  }

  void run(RunContext& context) const override {
    const Plan& plan = context.state<Plan>();
    const Tensor key = fill_cache(context, 0, plan.keys);
    const Tensor value = fill_cache(context, 1, plan.values);
    if (context.output(kY).size() == 0 &&
        (!context.has_output(kScores) || context.output(kScores).size() == 0))
      return;
    if (is_fused_) return attend_fused(context, key, value);
    if (in_double_) return attend_by_stages<double>(context, key, value);
    attend_by_stages<float>(context, key, value);
  }

 private:
  static Dims split_heads(const Dims& shape, int64_t heads) {
    if (shape.rank() == 4) {
      SARD_REQUIRE(heads == 0 || shape[1].may_be(heads),
                   "an attribute asks for {} heads, but the input has {}", heads, shape[1]);
      return shape;
    }
    SARD_REQUIRE(heads > 0, "inputs of rank 3 need positive q_num_heads and kv_num_heads");
    SARD_REQUIRE(!shape[2].known() || shape[2].value() % heads == 0,
                 "a hidden size of {} does not divide into {} heads", shape[2], heads);
    return {shape[0], heads, shape[1], shape[2] / heads};
  }

  static Shape heads_of(const Tensor& tensor, int64_t heads) {
    return to_shape(split_heads(to_dims(tensor.shape()), heads));
  }

  // `which` is 0 for the keys and 1 for the values.
  void plan_cache(PrepareContext& context, size_t which, Cache& cache) const {
    const Tensor& input = context.input(kKey + which);
    const Shape fresh = cache.shape = heads_of(input, key_heads_);
    const int64_t past = context.state<Plan>().past;
    cache.is_joined = past > 0 || context.has_output(kPresentKey + which);
    if (!cache.is_joined) return;
    cache.shape[2] += past;
    const kernels::HeadStrides to = head_strides(cache.shape);
    const auto plan_copy = [&](StridedCopy& copy, const Shape& sizes, bool heads_last,
                               int64_t start) {
      const kernels::HeadStrides from = head_strides(sizes, heads_last);
      const std::array<StridedCopy::Axis, 4> axes = {{{sizes[0], from.batch, to.batch},
                                                      {sizes[1], from.head, to.head},
                                                      {sizes[2], from.row, to.row},
                                                      {sizes[3], 1, 1}}};
      copy.plan(input.type(), axes, 0, start * to.row);
    };
    if (past > 0) plan_copy(cache.past, context.input(kPastKey + which).shape(), false, 0);
    plan_copy(cache.fresh, fresh, input.rank() == 3, past);
    if (!context.has_output(kPresentKey + which)) {
      cache.memory =
          context.reserve<std::byte>(checked_mul(product(cache.shape), element_size(input.type())));
    }
  }

  static Tensor fill_cache(RunContext& context, size_t which, const Cache& cache) {
    const Tensor& input = context.input(kKey + which);
    if (!cache.is_joined) return input;
    Tensor* output = context.optional_output(kPresentKey + which);
    std::byte* joined = output != nullptr ? output->bytes() : context.scratch(cache.memory);
    if (context.state<Plan>().past > 0) {
      cache.past.run(context.input(kPastKey + which).bytes(), joined, context.threads());
    }
    cache.fresh.run(input.bytes(), joined, context.threads());
    return Tensor::borrow(input.type(), cache.shape, joined);
  }

  template <class T>
  AttentionMask<T> read_mask(const RunContext& context) const {
    const Plan& plan = context.state<Plan>();
    return {plan.shape,
            window_,
            context.optional_input(kMask),
            pads_mask_,
            context.optional_input(kLengths),
            plan.past};
  }

  void attend_fused(RunContext& context, const Tensor& key, const Tensor& value) const {
    const Plan& plan = context.state<Plan>();
    const AttentionMask<float> mask = read_mask<float>(context);
    auto* output = context.output(kY).data<float>();
    kernels::AttentionShape shape = plan.shape;
    shape.mask = mask.strides();
    if (context.has_input(kLengths)) shape.batches = 1;
    for (int64_t batch = 0; batch < plan.shape.batches; batch += shape.batches) {
      shape.keys = mask.key_count(batch);
      const int64_t widest = plan.shape.keys + shape.queries;
      if (window_.after >= 0)
        shape.causal_offset = mask.position(batch) + std::min(window_.after, widest);
      if (window_.before >= 0)
        shape.window_offset = mask.position(batch) - std::min(window_.before, widest);
      kernels::attention(shape,
                         {context.input(kQuery).data<float>() + batch * shape.query.batch,
                          key.data<float>() + batch * shape.key.batch,
                          value.data<float>() + batch * shape.value.batch,
                          mask.bias() != nullptr ? mask.bias() + batch * shape.mask.batch : nullptr,
                          output + batch * shape.output.batch},
                         context.scratch(plan.fused), context.threads());
    }
    // A query that sees no key gives zeros, while NaN that came from the data stays.
    WorkMeter meter;
    for (int64_t head = 0; head < plan.shape.batches * shape.heads; ++head) {
      const int64_t batch = head / shape.heads;
      float* row = output + batch * shape.output.batch + head % shape.heads * shape.output.head;
      for (int64_t query = 0; query < shape.queries; ++query, row += shape.output.row) {
        if (!std::isnan(*row)) continue;
        meter.add(plan.shape.keys);
        if (mask.hides_all(batch, head % shape.heads, query))
          std::fill_n(row, shape.value_depth, 0.0F);
      }
    }
  }

  template <class T>
  void attend_by_stages(RunContext& context, const Tensor& key, const Tensor& value) const {
    const kernels::AttentionShape& shape = context.state<Plan>().shape;
    const AttentionMask<T> mask = read_mask<T>(context);
    const std::array inputs = {converted(context.input(kQuery), kDTypeOf<T>),
                               converted(key, kDTypeOf<T>), converted(value, kDTypeOf<T>)};
    Tensor& output = context.output(kY);
    Tensor result = output.type() == kDTypeOf<T> ? output : Tensor(kDTypeOf<T>, output.shape());
    const T scale =
        scale_ ? *scale_ : 1 / std::sqrt(static_cast<T>(std::max<int64_t>(shape.depth, 1)));
    context.threads().for_each(shape.batches * shape.heads, [&](int64_t head, int) {
      const Array<T> scores(checked_mul(shape.queries, shape.keys));
      const auto show = [&](Stage stage) {
        if (stage != shown_stage_ || !context.has_output(kScores)) return;
        convert_elements(
            kDTypeOf<T>, scores.data(), output.type(),
            context.output(kScores).bytes() + head * scores.size() * element_size(output.type()),
            scores.size());
      };
      score_head(shape, head, inputs[kQuery].template data<T>(), inputs[kKey].template data<T>(),
                 scale, scores.data());
      show(Stage::kProduct);
      if (cap_ > 0) cap_scores<T>({scores.begin(), scores.end()}, cap_);
      show(Stage::kCapped);
      for (int64_t query = 0; query < shape.queries; ++query) {
        mask.apply(head / shape.heads, head % shape.heads, query,
                   scores.data() + query * shape.keys);
      }
      show(Stage::kMasked);
      softmax_in_place(scores.data(), shape.queries, shape.keys);
      for (int64_t query = 0; query < shape.queries && shape.keys > 0; ++query) {
        T* row = scores.data() + query * shape.keys;
        if (std::isnan(*row) && mask.hides_all(head / shape.heads, head % shape.heads, query))
          std::fill_n(row, shape.keys, 0);
      }
      show(Stage::kProbabilities);
      weigh_values(shape, head, scores.data(), inputs[kValue].template data<T>(), result.data<T>());
    });
    if (result.type() != output.type()) {
      convert_elements(result.type(), result.bytes(), output.type(), output.bytes(), output.size());
    }
  }

  int64_t query_heads_;
  int64_t key_heads_;
  std::optional<float> scale_;
  float cap_;
  KeyWindow window_;
  bool pads_mask_;
  Stage shown_stage_;
  bool in_double_;
  bool is_fused_;
};

constexpr OperatorDef row(int since, std::string_view signature) {
  return {.name = "Attention",
          .since = since,
          .signature = signature,
          .types = {{{"T1", kFloatTypes}, {"T2", kFloatTypes}, {"U", kNumberTypes | DType::kBool}}},
          .attributes =
              "is_causal:int, kv_num_heads:int, left_window_size:int, q_num_heads:int, "
              "qk_matmul_output_mode:int, right_window_size:int, scale:float, "
              "softcap:float, softmax_precision:int",
          .traits = kWidensHalves,
          .create = make<Attention>};
}

SARD_OPERATORS(
    row(23,
        "Q:T1, K:T1, V:T2, attn_mask?:U, past_key?:T1, past_value?:T2 -> "
        "Y:T1, present_key?:T1, present_value?:T2, qk_matmul_output?:T1"),
    row(24,
        "Q:T1, K:T1, V:T2, attn_mask?:U, past_key?:T1, past_value?:T2, nonpad_kv_seqlen?:int64 -> "
        "Y:T1, present_key?:T1, present_value?:T2, qk_matmul_output?:T1"))

}  // namespace sard::ops::attention_op

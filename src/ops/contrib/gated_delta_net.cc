// GatedDeltaNet is the standard's LinearAttention with its gates inside, its state transposed, and
// its tokens in one list.
#include "ops/contrib/formula.h"

namespace sard::ops::gated_delta_net_op {

enum Input : uint8_t { kQuery, kKey, kValue, kStarts, kDecay, kRate, kState, kLogRate, kDecayBias };

class DeltaNet {
 public:
  explicit DeltaNet(Formula& formula) : f_(formula), given_(formula.attributes()) {
    const bool is_packed = !f_.has_input(kKey);
    SARD_REQUIRE(f_.has_input(kKey) == f_.has_input(kValue),
                 "key and value must be given together");
    const std::optional<Dims>& query = f_.info(kQuery).shape;
    SARD_REQUIRE(query, ErrorCode::kUnsupported, "the rank of query must be known at load");
    token_axes_ = query->rank() - (is_packed ? 1 : 2);
    SARD_REQUIRE(token_axes_ == 1 || (token_axes_ == 2 && !f_.has_input(kStarts)),
                 "query must have one axis of tokens, or two without cu_seqlens");
    SARD_REQUIRE(
        f_.has_input(kState) || (!is_packed && (f_.has_input(kStarts) || token_axes_ == 2)),
        "initial_state must be given, since nothing else tells the batch size or the heads");
    value_heads_ = is_packed ? size_of(kState, 3) : size_of(kValue, 2);
    value_depth_ = is_packed ? size_of(kState, 2) : size_of(kValue, 1);
    depth_ = size_of(is_packed ? kState : kQuery, 1);
    values_ = checked_mul(value_heads_, value_depth_);
    heads_ = is_packed ? (size_of(kQuery, 1) - values_) / 2 / depth_ : size_of(kQuery, 2);
    keys_ = checked_mul(heads_, depth_);
    if (f_.has_input(kStarts)) plan_padding();
  }

  void define() {
    std::vector<ValueId> parts = {f_.input(kQuery), f_.input(kKey), f_.input(kValue)};
    if (!f_.has_input(kKey)) {
      parts = f_.apply({.op_type = "Split",
                        .opset = Formula::kOpset,
                        .attributes = {{"axis", int64_t{-1}}},
                        .inputs = {parts[0], f_.integers({keys_, keys_, values_})}},
                       3);
    }
    enum class Rate { kNone, kSigmoid };
    ValueId rate = f_.input(kRate);
    if (given_.get_choice<Rate>("beta_activation", {"none", "sigmoid"}) == Rate::kSigmoid &&
        rate != kAbsent)
      rate = f_.apply("Sigmoid", {rate});
    Attributes settings = f_.attributes({"scale", "update_rule"});
    settings.set("q_num_heads", heads_);
    settings.set("kv_num_heads", heads_);
    settings.set("v_num_heads", value_heads_);
    const std::vector<ValueId> results = f_.apply(
        {.op_type = "LinearAttention",
         .opset = 29,
         .attributes = settings,
         .inputs = {in_batches(normalized(parts[0]), keys_),
                    in_batches(normalized(parts[1]), keys_), in_batches(parts[2], values_),
                    transposed(f_.input(kState)), decay(), in_batches(rate, value_heads_)}},
        2);
    const ValueId real =
        is_real_ != kAbsent
            ? f_.apply("Compress", {reshaped(results[0], {-1, values_}), reshaped(is_real_, {-1})},
                       {{"axis", int64_t{0}}})
            : results[0];
    const ValueId tokens = f_.apply("Shape", {f_.input(kQuery)}, {{"end", token_axes_}});
    f_.set_output(0, f_.apply("Reshape", {real, joined(tokens, {value_heads_, value_depth_})},
                              {{"allowzero", int64_t{1}}}));
    f_.set_output(1, transposed(results[1]));
  }

 private:
  int64_t size_of(Input input, int from_end) const {
    const std::optional<Dims>& shape = f_.info(input).shape;
    const Dim size =
        shape && shape->rank() >= from_end ? (*shape)[shape->rank() - from_end] : Dim(0);
    SARD_REQUIRE(size.known() && size.value() > 0, ErrorCode::kUnsupported,
                 "the heads and their sizes must be positive, and known at load");
    return size.value();
  }

  ValueId reshaped(ValueId value, const Ints& shape) {
    return f_.apply("Reshape", {value, f_.integers(shape)});
  }
  ValueId joined(ValueId first, const Ints& rest) {
    return f_.apply("Concat", {first, f_.integers(rest)}, {{"axis", int64_t{0}}});
  }
  ValueId transposed(ValueId state) {
    return state == kAbsent ? state : f_.apply("Transpose", {state}, {{"perm", Ints{0, 1, 3, 2}}});
  }

  // Short sequences are padded with the last row, which in_batches makes one of zeros. Such a token
  // leaves the state as it is.
  void plan_padding() {
    const auto number = [&](int64_t value) { return f_.constant(Tensor::scalar(value)); };
    const ValueId starts = reshaped(
        f_.apply("Cast", {f_.input(kStarts)}, {{"to", static_cast<int64_t>(DType::kInt64)}}),
        {-1, 1});
    const ValueId begins = f_.apply("Slice", {starts, f_.integers({0}), f_.integers({-1})});
    const ValueId ends = f_.apply("Slice", {starts, f_.integers({1}), f_.integers({INT64_MAX})});
    const ValueId longest =
        f_.apply("ReduceMax", {f_.apply("Sub", {ends, begins})}, {{"keepdims", int64_t{0}}});
    const ValueId tokens = f_.plus(begins, f_.apply("Range", {number(0), longest, number(1)}));
    is_real_ = f_.apply("Less", {tokens, ends});
    tokens_ = f_.apply("Where", {is_real_, tokens, number(-1)});
  }

  // As [batch, length, width].
  ValueId in_batches(ValueId value, int64_t width) {
    if (value == kAbsent) return value;
    if (tokens_ != kAbsent)
      return f_.apply(
          "Gather",
          {f_.apply("Pad", {reshaped(value, {-1, width}), f_.integers({0, 0, 1, 0})}), tokens_});
    const ValueId batch =
        f_.apply("Shape", {f_.input(token_axes_ == 2 ? kQuery : kState)}, {{"end", int64_t{1}}});
    return f_.apply("Reshape", {value, joined(batch, {-1, width})});
  }

  ValueId normalized(ValueId value) {
    if (!given_.get_flag("qk_l2_norm")) return value;
    const ValueId heads = reshaped(value, {-1, depth_});
    const ValueId squares = f_.apply("ReduceSumSquare", {heads, f_.integers({1})});
    return f_.apply("Div", {heads, f_.apply("Sqrt", {f_.plus(squares, f_.number(1e-12F))})});
  }

  ValueId decay() {
    enum class Gate { kNone, kSoftplus, kQwen, kSigmoid, kKda };
    const auto gate =
        given_.get_choice<Gate>("gate_activation", {"none", "softplus", "qwen", "sigmoid", "kda"});
    if (!f_.has_input(kDecay)) return kAbsent;
    const std::optional<Dims>& shape = f_.info(kDecay).shape;
    const int64_t each = shape && shape->rank() == token_axes_ + 2 ? depth_ : 1;
    ValueId decay = reshaped(f_.input(kDecay), {-1, value_heads_, each});
    if (gate != Gate::kNone) {
      SARD_REQUIRE(f_.has_input(kLogRate) && f_.has_input(kDecayBias),
                   "gate_activation needs a_log and dt_bias");
      const ValueId rate = f_.apply("Exp", {reshaped(f_.input(kLogRate), {value_heads_, 1})});
      decay = f_.plus(decay, reshaped(f_.input(kDecayBias), {value_heads_, -1}));
      decay = gate >= Gate::kSigmoid
                  ? f_.apply("Mul", {f_.apply("Sigmoid", {f_.apply("Mul", {decay, rate})}),
                                     f_.number(given_.get_float("gate_lower_bound", -5.0F))})
                  : f_.apply("Mul", {f_.apply("Softplus", {decay}), f_.apply("Neg", {rate})});
    }
    return in_batches(decay, checked_mul(value_heads_, each));
  }

  Formula& f_;
  const Attributes& given_;
  int64_t token_axes_;
  int64_t heads_;
  int64_t depth_;
  int64_t value_heads_;
  int64_t value_depth_;
  int64_t keys_;  // the elements of a token's, in all heads
  int64_t values_;
  ValueId tokens_ = kAbsent;  // [batch, longest], with cu_seqlens
  ValueId is_real_ = kAbsent;
};

void gated_delta_net(Formula& formula) {
  SARD_REQUIRE(
      formula.attributes().get_int("state_update_capacity", 0) == 0 && !formula.has_output(2),
      ErrorCode::kUnsupported,
      "state_update is not supported; export without speculative decoding");
  DeltaNet(formula).define();
}

SARD_OPERATORS(
    {.name = "GatedDeltaNet",
     .domain = kMicrosoftDomain,
     .signature = "query:T, key?:T, value?:T, cu_seqlens?:int32, decay?:G, beta?:G, "
                  "initial_state?:float, a_log?:float, dt_bias?:float, capture_count?:int32, "
                  "state_update_active?:int32 -> output:T, final_state?:float, state_update?:float",
     .types = {{{"T", kHalfTypes | DType::kFloat32}, {"G", kHalfTypes | DType::kFloat32}}},
     .attributes = "beta_activation:string, chunk_size:int, gate_activation:string, "
                   "gate_lower_bound:float, qk_l2_norm:int, scale:float, "
                   "state_update_capacity:int, update_rule:string",
     .traits = kWidensHalves,
     .create = make_formula<gated_delta_net>})

}  // namespace sard::ops::gated_delta_net_op

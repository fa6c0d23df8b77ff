#include <cmath>

#include "base/work_meter.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/recurrent/recurrent.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::linear_attention_op {

using kernels::kStateStripWidth;

enum Input : uint8_t { kQuery, kKey, kValue, kPastState, kDecay, kRate };
enum Output : uint8_t { kY, kPresentState, kStates };
enum class Rule : uint8_t { kGatedDelta, kLinear, kGated, kDelta };

// The inputs as floats, with the decay no longer a logarithm. An absent one is empty.
using Operands = std::array<Tensor, kRate + 1>;

struct Plan {
  Scratch<float> strips;  // one per worker
};

// Halves are converted here, since without past_state no type variable gives the states' type.
class LinearAttention final : public Operator {
 public:
  explicit LinearAttention(const NodeInfo& node)
      : query_heads_(node.attributes.get_int("q_num_heads")),
        key_heads_(node.attributes.get_int("kv_num_heads")),
        state_heads_(node.attributes.get_int("v_num_heads", 0)),
        scale_(node.attributes.get_float("scale", 0.0F)),
        shares_heads_(node.definition.domain == kMicrosoftDomain) {
    SARD_REQUIRE(
        query_heads_ > 0 && key_heads_ > 0 &&
            (query_heads_ % key_heads_ == 0 || (shares_heads_ && key_heads_ % query_heads_ == 0)),
        "q_num_heads must be a positive multiple {}of kv_num_heads, but they are {} and {}",
        shares_heads_ ? "or divisor " : "", query_heads_, key_heads_);
    SARD_REQUIRE(node.attributes.get_int("state_window", 0) == 0, ErrorCode::kUnsupported,
                 "a window of states is not supported; export without state_window");
    SARD_REQUIRE(
        state_heads_ == 0 ||
            (state_heads_ > 0 && query_heads_ == key_heads_ && state_heads_ % key_heads_ == 0),
        "v_num_heads must be 0, or a multiple of equal q_num_heads and kv_num_heads, but is {}",
        state_heads_);
    if (state_heads_ == 0) state_heads_ = key_heads_;
    output_heads_ = std::max(query_heads_, state_heads_);
    const auto rule = node.attributes.get_choice<Rule>("update_rule",
                                                       {"gated_delta", "linear", "gated", "delta"});
    SARD_REQUIRE(node.has_input(kDecay) == (rule == Rule::kGated || rule == Rule::kGatedDelta),
                 "decay must be given for the rules 'gated' and 'gated_delta', and for no other");
    SARD_REQUIRE(node.has_input(kRate) == (rule == Rule::kDelta || rule == Rule::kGatedDelta),
                 "beta must be given for the rules 'delta' and 'gated_delta', and for no other");
  }

  void infer(ShapeContext& context) const override {
    const Type state_type = context.type(context.has_input(kPastState) ? kPastState : kQuery);
    context.set_type(kPresentState, state_type);
    context.set_type(kStates, state_type);
    const Dims query = context.shape(kQuery, 3, "query");
    const auto width = [&](size_t input, std::string_view name) {
      const Dims shape = context.shape(input, 3, name);
      SARD_REQUIRE(may_be_equal(shape.slice(0, 2), query.slice(0, 2)),
                   "{} must have the batch size and length of query", name);
      return shape[2];
    };
    const auto head_width = [&](size_t input, std::string_view name, int64_t heads) {
      const Dim all = width(input, name);
      SARD_REQUIRE(!all.known() || (all.value() > 0 && all.value() % heads == 0),
                   "the width of {} must be a positive multiple of {}, but is {}", name, heads,
                   all);
      return all / heads;
    };
    Dim depth = head_width(kQuery, "query", query_heads_);
    if (!shares_heads_) {
      depth = unify(depth, head_width(kKey, "key", key_heads_), "the head widths of query and key");
    } else if (const Dim keys = width(kKey, "key"); keys.known() && depth.known()) {
      SARD_REQUIRE(keys.value() > 0 && keys.value() % depth.value() == 0 &&
                       state_heads_ % (keys.value() / depth.value()) == 0,
                   "key must have heads of width {}, whose number divides kv_num_heads", depth);
    }
    const Dim columns = head_width(kValue, "value", state_heads_);
    for (const auto& [input, name, other] :
         {std::tuple(kDecay, "decay", depth * state_heads_), {kRate, "beta", 1}}) {
      SARD_REQUIRE(!context.has_input(input) || width(input, name).may_be(state_heads_) ||
                       width(input, name).may_be(other),
                   "the width of {} must be {} or {}", name, state_heads_, other);
    }
    const Dims state = {query[0], state_heads_, depth, columns};
    SARD_REQUIRE(!context.has_input(kPastState) ||
                     may_be_equal(context.shape(kPastState, 4, "past_state"), state),
                 "past_state must have shape {}", state);
    context.set_shape(kY, {query[0], query[1], columns * output_heads_});
    context.set_shape(kPresentState, state);
    context.set_shape(kStates, {query[0], query[1], state_heads_, depth, columns});
  }

  void prepare(PrepareContext& context) const override {
    context.state<Plan>().strips = context.reserve<float>(checked_mul(
        context.output(kPresentState).dim(2), kStateStripWidth, context.threads().count()));
  }

  void run(RunContext& context) const override {
    Operands operands;
    for (size_t index = 0; index < operands.size(); ++index) {
      if (context.has_input(index))
        operands[index] = converted(context.input(index), DType::kFloat32);
    }
    if (context.has_input(kDecay)) {
      const Tensor logarithms =
          std::exchange(operands[kDecay], Tensor(DType::kFloat32, operands[kDecay].shape()));
      kernels::apply_unary(kernels::Unary::kExp, logarithms.data<float>(),
                           operands[kDecay].data<float>(), logarithms.size());
    }
    const Shape& state = context.output(kPresentState).shape();
    const int64_t strips = ceil_div(state[3], kStateStripWidth);
    context.threads().for_each(state[0] * state[1] * strips, [&](int64_t task, int worker) {
      sweep(context, operands, task / strips, task % strips * kStateStripWidth,
            context.scratch(context.state<Plan>().strips) + worker * state[2] * kStateStripWidth);
    });
  }

 private:
  static void store(const float* row, int64_t count, Tensor& output, int64_t offset) {
    if (output.type() == DType::kFloat32) {
      std::copy_n(row, count, output.data<float>() + offset);
    } else {
      convert_elements(DType::kFloat32, row, output.type(),
                       output.bytes() + offset * element_size(output.type()), count);
    }
  }

  // Takes one strip of one state matrix through all tokens, so that it stays in the nearest cache.
  void sweep(RunContext& context, const Operands& operands, int64_t matrix, int64_t first_column,
             float* strip) const {
    const int64_t depth = context.output(kPresentState).dim(2);
    const int64_t columns = context.output(kPresentState).dim(3);
    const int64_t width = std::min(kStateStripWidth, columns - first_column);
    const int64_t length = operands[kQuery].dim(1);
    const int64_t head = matrix % state_heads_;
    const int64_t readers = output_heads_ / state_heads_;
    const float scale = scale_ != 0 ? scale_ : 1 / std::sqrt(static_cast<float>(depth));
    const auto store_state = [&](Tensor& output, int64_t index) {
      for (int64_t row = 0; row < depth; ++row) {
        store(strip + row * kStateStripWidth, width, output,
              (index * depth + row) * columns + first_column);
      }
    };
    std::fill_n(strip, depth * kStateStripWidth, 0.0F);
    for (int64_t row = 0; context.has_input(kPastState) && row < depth; ++row) {
      std::copy_n(
          operands[kPastState].data<float>() + (matrix * depth + row) * columns + first_column,
          width, strip + row * kStateStripWidth);
    }
    std::array<float, kStateStripWidth> value{};
    std::array<float, kStateStripWidth> result{};
    const int64_t first_token = matrix / state_heads_ * length;
    WorkMeter meter;
    for (int64_t token = first_token; token < first_token + length; ++token) {
      meter.add(depth * kStateStripWidth);
      const int64_t index = token * state_heads_ + head;
      std::copy_n(operands[kValue].data<float>() + index * columns + first_column, width,
                  value.data());
      kernels::update_state_strip(describe_update(operands, token, head, value.data()), strip,
                                  depth);
      for (int64_t reader = index * readers; reader < (index + 1) * readers; ++reader) {
        const float* query =
            operands[kQuery].data<float>() + reader / (output_heads_ / query_heads_) * depth;
        kernels::read_state_strip(strip, depth, query, scale, result.data());
        store(result.data(), width, context.output(kY), reader * columns + first_column);
      }
      if (context.has_output(kStates)) store_state(context.output(kStates), index);
    }
    store_state(context.output(kPresentState), matrix);
  }

  kernels::StateUpdate describe_update(const Operands& operands, int64_t token, int64_t head,
                                       const float* value) const {
    static constexpr float kNoDecay = 1;
    const int64_t depth = operands[kQuery].dim(2) / query_heads_;
    const int64_t key_heads = operands[kKey].dim(2) / depth;
    const int64_t index = token * state_heads_ + head;
    kernels::StateUpdate update = {
        .key = operands[kKey].data<float>() + index / (state_heads_ / key_heads) * depth,
        .value = value,
        .decay = &kNoDecay};
    if (const Tensor& decay = operands[kDecay]; decay.size() > 0) {
      update.decay_step = decay.dim(2) == state_heads_ ? 0 : 1;
      update.decay = decay.data<float>() + index * (update.decay_step == 0 ? 1 : depth);
    }
    if (const Tensor& rate = operands[kRate]; rate.size() > 0) {
      update.rate = rate.data<float>() + (rate.dim(2) == 1 ? token : index);
    }
    return update;
  }

  int64_t query_heads_;
  int64_t key_heads_;
  int64_t state_heads_;
  int64_t output_heads_;
  float scale_;  // 0 for the default
  // In com.microsoft, kv_num_heads counts the states, and several may share a query or a key.
  bool shares_heads_;
};

constexpr OperatorDef definition(int since, std::string_view signature, std::string_view attributes,
                                 std::string_view domain = "") {
  return {.name = "LinearAttention",
          .domain = domain,
          .since = since,
          .signature = signature,
          .types = {{{"T", kHalfTypes | DType::kFloat32}, {"S", kHalfTypes | DType::kFloat32}}},
          .attributes = attributes,
          .create = make<LinearAttention>};
}

SARD_OPERATORS(
    definition(
        27,
        "query:T, key:T, value:T, past_state?:S, decay?:T, beta?:T -> output:T, present_state:S",
        "chunk_size:int, kv_num_heads:int, q_num_heads:int, scale:float, update_rule:string"),
    definition(
        29,
        "query:T, key:T, value:T, past_state?:S, decay?:T, beta?:T -> output:T, present_state:S, "
        "states?:S",
        "chunk_size:int, kv_num_heads:int, q_num_heads:int, scale:float, update_rule:string, "
        "v_num_heads:int"),
    definition(
        1, "query:T, key:T, value:T, past_state?:S, decay?:T, beta?:T -> output:T, present_state:S",
        "chunk_size:int, kv_num_heads:int, q_num_heads:int, scale:float, state_window:int, "
        "update_rule:string",
        kMicrosoftDomain))

}  // namespace sard::ops::linear_attention_op

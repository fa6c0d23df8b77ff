#include <algorithm>
#include <limits>

#include "kernels/elementwise.h"
#include "ops/attention/heads.h"
#include "ops/contrib/attend.h"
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

// The queries, keys or values: where they come from, and where the kernel reads them.
struct Projection {
  size_t input = 0;
  Shape shape;  // [batch, heads, length, depth], without the past
  int64_t offset = 0;
  kernels::HeadStrides strides;
  std::optional<int64_t> bias_offset;
  bool is_copied = false;  // behind the past, and with the bias
  Scratch<float> copy;
};

struct Plan {
  std::array<Projection, 3> projections;
  int64_t past = 0;
  kernels::AttentionShape shape;
  Shape mask_shape;
  Scratch<float> mask;
  Scratch<float> kernel;
};

class MultiHeadAttention final : public Operator {
 public:
  explicit MultiHeadAttention(const NodeInfo& node)
      : heads_(node.attributes.get_int("num_heads")),
        scale_(node.attributes.get_float("scale", 0.0F)),
        masked_score_(node.attributes.get_float("mask_filter_value", -10000.0F)),
        is_causal_(node.attributes.get_flag("unidirectional")),
        sources_{kQuery, node.has_input(kKey) ? kKey : kQuery, kValue} {
    if (!node.has_input(kValue)) sources_[2] = sources_[1];
    SARD_REQUIRE(heads_ > 0, "num_heads must be positive, but is {}", heads_);
    SARD_REQUIRE(node.has_input(kKey) || !node.has_input(kValue), "value is given without key");
    SARD_REQUIRE(node.has_input(kPastKey) == node.has_input(kPastValue),
                 "past_key and past_value must be given together");
    SARD_REQUIRE(
        !node.has_input(kPastLength) && !node.has_input(kIndirection), ErrorCode::kUnsupported,
        "past_sequence_length and cache_indirection need a cache that is written in place; "
        "export the model without past_present_share_buffer");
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
    const Dim past = context.has_input(kPastKey) ? context.shape(kPastKey, 4, "past_key")[2] : 0;
    const Dim keys = past + key[2];
    for (const size_t part : {0, 1}) {
      const Dim depth = parts[1 + part][3];
      context.set_shape(kPresentKey + part, {y[0], heads_, keys, depth});
      if (!context.has_input(kPastKey)) continue;
      const Dims expected = {y[0], heads_, past, depth};
      const std::string_view name = part == 0 ? "past_key" : "past_value";
      SARD_REQUIRE(may_be_equal(context.shape(kPastKey + part, 4, name), expected),
                   "{} must have shape {}", name, expected);
    }
    const Dims scores = {y[0], heads_, y[2], keys};
    context.set_shape(kScores, scores);
    if (context.has_input(kAttentionBias))
      require_attention_bias(context.shape(kAttentionBias, 4, "attention_bias"), scores);
    if (context.has_input(kMask)) require_mask(context.shape(kMask), scores);
  }

  void prepare(PrepareContext& context) const override {
    Plan& plan = context.state<Plan>();
    plan.past = context.has_input(kPastKey) ? context.input(kPastKey).dim(2) : 0;
    std::array<Shape, 3> joined;
    std::array<kernels::HeadStrides, 3> strides;
    int64_t bias_offset = 0;
    for (size_t part = 0; part < joined.size(); ++part) {
      Projection& projection = plan.projections[part] = locate(context, part);
      // Keys and values that come as heads were a cache, and have their bias already.
      if (context.has_input(kBias) && context.input(projection.input).rank() != 4)
        projection.bias_offset = bias_offset;
      bias_offset += heads_ * projection.shape[3];
      const bool is_output = part > 0 && context.has_output(part);
      joined[part] = projection.shape;
      joined[part][2] += part > 0 ? plan.past : 0;
      projection.is_copied = projection.bias_offset || is_output || (part > 0 && plan.past > 0);
      strides[part] = projection.is_copied ? head_strides(joined[part]) : projection.strides;
      if (projection.is_copied && !is_output)
        projection.copy = context.reserve<float>(product(joined[part]));
    }
    kernels::AttentionShape& shape = plan.shape =
        describe_attention(joined[0], joined[1], joined[2]);
    shape.query = strides[0];
    shape.key = strides[1];
    shape.value = strides[2];
    shape.output = head_strides({shape.batches, heads_, shape.queries, shape.value_depth}, true);
    shape.scale = attention_scale(scale_, shape.depth);
    if (is_causal_ && shape.queries > 1) shape.causal_offset = plan.past;
    plan_mask(context, plan);
    plan.kernel = context.reserve<float>(kernels::attention_scratch_size(shape, context.threads()));
  }

  void run(RunContext& context) const override {
    const Plan& plan = context.state<Plan>();
    const kernels::AttentionData data = {gather(context, 0), gather(context, 1), gather(context, 2),
                                         fill_mask(context), context.output(kY).data<float>()};
    SoftmaxOptions options;
    if (Tensor* scores = context.optional_output(kScores)) {
      std::ranges::fill(scores->elements<float>(), std::numeric_limits<float>::lowest());
      options = {.shown = scores->data<float>(), .shown_keys = plan.shape.keys};
    }
    if (context.output(kY).size() == 0 && options.shown == nullptr) return;
    attend(plan.shape, data, options, context.scratch(plan.kernel), context.threads());
  }

  double multiply_adds(const Call& call) const override {
    const kernels::AttentionShape& shape = static_cast<const Plan*>(call.state.get())->shape;
    return static_cast<double>(shape.batches * heads_ * shape.queries) *
           static_cast<double>(shape.keys * (shape.depth + shape.value_depth));
  }

 private:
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
    return {
        .input = sources_[part],
        .shape = shape,
        .offset = static_cast<int64_t>(part - sources_[part]) * shape[3],
        .strides = head_strides({shape[0], heads_, shape[2], count * shape[3]}, input.rank() != 4)};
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
    plan.shape.mask = attention_bias_strides(plan.mask_shape);
  }

  static const float* gather(RunContext& context, size_t part) {
    const Plan& plan = context.state<Plan>();
    const Projection& projection = plan.projections[part];
    const float* source = context.input(projection.input).data<float>() + projection.offset;
    if (!projection.is_copied) return source;
    float* joined = part > 0 && context.has_output(part) ? context.output(part).data<float>()
                                                         : context.scratch(projection.copy);
    const Shape& shape = projection.shape;
    const int64_t depth = shape[3];
    const int64_t past = part > 0 ? plan.past * depth : 0;
    const int64_t head_size = past + shape[2] * depth;
    const auto join = [&](int64_t index) {
      float* to = joined + index * head_size;
      if (past > 0)
        std::copy_n(context.input(kPastKey + part - 1).data<float>() + index * past, past, to);
      const int64_t head = index % shape[1];
      const float* from =
          source + index / shape[1] * projection.strides.batch + head * projection.strides.head;
      for (float* row = to + past; row < to + head_size;
           row += depth, from += projection.strides.row) {
        if (projection.bias_offset) {
          const float* bias = context.input(kBias).data<float>() + *projection.bias_offset;
          kernels::apply_binary(kernels::Binary::kAdd, from, bias + head * depth, row, depth);
        } else {
          std::copy_n(from, depth, row);
        }
      }
    };
    context.threads().for_range(head_size > 0 ? shape[0] * shape[1] : 0, rows_per_task(head_size),
                                [&](int64_t first, int64_t last) {
                                  for (int64_t index = first; index < last; ++index) join(index);
                                });
    return joined;
  }

  // What is added to the scores: the attention bias and the mask together. May be null.
  const float* fill_mask(RunContext& context) const {
    const Plan& plan = context.state<Plan>();
    const Tensor* bias = context.optional_input(kAttentionBias);
    if (!context.has_input(kMask)) return bias != nullptr ? bias->data<float>() : nullptr;
    const Shape& shape = plan.mask_shape;
    const kernels::HeadStrides steps =
        bias != nullptr ? attention_bias_strides(bias->shape()) : kernels::HeadStrides();
    for (int64_t index = 0; shape[3] > 0 && index < product(shape, 0, 3); ++index) {
      const int64_t batch = index / shape[2] / shape[1];
      const int64_t query = index % shape[2];
      float* row = context.scratch(plan.mask) + index * shape[3];
      mask_row(context.input(kMask), plan.shape, batch, query, row);
      if (bias == nullptr) continue;
      const int64_t offset =
          batch * steps.batch + index / shape[2] % shape[1] * steps.head + query * steps.row;
      kernels::apply_binary(kernels::Binary::kAdd, row, bias->data<float>() + offset, row,
                            shape[3]);
    }
    return context.scratch(plan.mask);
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
  float scale_;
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
     .traits = kWidensHalves,
     .create = make<MultiHeadAttention>})

}  // namespace sard::ops::multi_head_attention_op

#include "ops/attention/heads.h"

#include <cmath>

#include "registry/operator.h"

namespace sard::ops {

Dims split_hidden(const Dims& shape, int64_t heads, std::string_view what) {
  SARD_REQUIRE(shape.rank() == 3, "{} must have rank 3, but has shape {}", what, shape);
  SARD_REQUIRE(!shape[2].known() || shape[2].value() % heads == 0,
               "the hidden size of {}, {}, does not divide into {} heads", what, shape[2], heads);
  return {shape[0], heads, shape[1], shape[2] / heads};
}

Dims attended_dims(const Dims& query, const Dims& key, const Dims& value) {
  const Dim batch = unify(query[0], unify(key[0], value[0], "the batch sizes of K and V"),
                          "the batch sizes of Q and K");
  const Dim shared = unify(key[1], value[1], "the numbers of heads in K and V");
  unify(key[2], value[2], "the lengths of K and V");
  unify(query[3], key[3], "the head sizes of Q and K");
  SARD_REQUIRE(!shared.known() || !query[1].known() ||
                   (shared.value() > 0 && query[1].value() % shared.value() == 0),
               "Q's {} heads must be a multiple of K's {}", query[1], shared);
  return {batch, query[1], query[2], value[3]};
}

void require_attention_bias(const Dims& bias, const Dims& scores) {
  require_broadcastable(bias.slice(0, 3), scores.slice(0, 3), "attention_bias");
  const Dim spare = bias[3] - scores[3];
  SARD_REQUIRE(!spare.known() || spare.value() >= 0, "attention_bias has {} columns for {} keys",
               bias[3], scores[3]);
}

kernels::HeadStrides head_strides(const Shape& shape, bool heads_last) {
  const int64_t batch = product(shape, 1, 4);
  if (heads_last) return {batch, shape[3], checked_mul(shape[1], shape[3])};
  return {batch, product(shape, 2, 4), shape[3]};
}

kernels::HeadStrides to_head_strides(const Shape& strides) {
  Shape all = Shape::filled(4 - strides.rank(), 0);
  all.append(strides);
  return {all[0], all[1], all[2], all[3]};
}

kernels::HeadStrides mask_strides(const Tensor* mask) {
  return mask != nullptr ? to_head_strides(broadcast_strides(mask->shape()))
                         : kernels::HeadStrides();
}

kernels::AttentionShape describe_attention(const Heads& query, const Heads& key, const Heads& value,
                                           bool output_heads_last, std::optional<float> scale) {
  const Shape& sizes = query.shape;
  return {.batches = sizes[0],
          .heads = sizes[1],
          .group = sizes[1] / key.shape[1],
          .queries = sizes[2],
          .keys = key.shape[2],
          .depth = sizes[3],
          .value_depth = value.shape[3],
          .query = query.strides,
          .key = key.strides,
          .value = value.strides,
          .output = head_strides({sizes[0], sizes[1], sizes[2], value.shape[3]}, output_heads_last),
          .scale = scale ? *scale : 1 / std::sqrt(std::max<int64_t>(sizes[3], 1))};
}

std::optional<float> read_scale(const NodeInfo& node) {
  if (!node.attributes.has("scale")) return std::nullopt;
  const float scale = node.attributes.get_float("scale");
  if (scale == 0 && node.definition.domain == kMicrosoftDomain) return std::nullopt;
  return scale;
}

DType read_softmax_precision(const Attributes& attributes, DType fallback) {
  const DType precision = attributes.get_dtype("softmax_precision", fallback);
  SARD_REQUIRE(kFloatTypes.contains(precision), "softmax_precision must be a float type, but is {}",
               precision);
  return precision;
}

}  // namespace sard::ops

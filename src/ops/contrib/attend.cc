#include "ops/contrib/attend.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/memory.h"
#include "kernels/softmax.h"
#include "ops/attention/heads.h"

namespace sard::ops {
namespace {

constexpr int64_t kStagedQueries = 96;

struct KeyRange {
  int64_t begin;
  int64_t end;
};

KeyRange visible_keys(const kernels::AttentionShape& shape, int64_t query) {
  const auto bound = [&](int64_t offset) {
    return std::clamp<int64_t>(query + offset, 0, shape.keys);
  };
  return {shape.window_offset ? bound(*shape.window_offset) : 0,
          shape.causal_offset ? bound(*shape.causal_offset + 1) : shape.keys};
}

// Turns one query's scores for the keys that it sees into weights. `shown` may be null.
void weigh_scores(std::span<float> scores, const float* mask, const SoftmaxOptions& options,
                  float sink, float* shown) {
  const auto count = std::ssize(scores);
  for (int64_t key = 0; mask != nullptr && key < count; ++key) scores[key] += mask[key];
  if (shown != nullptr && !options.shows_weights) std::ranges::copy(scores, shown);
  const auto best = options.has_sink ? std::ranges::max_element(scores) : scores.begin();
  const float best_score = *best;
  kernels::softmax_rows(scores.data(), scores.data(), 1, count);
  if (options.has_sink) {
    const float share = 1 / (1 + std::exp(sink - best_score) * *best);
    for (float& weight : scores) weight *= share;
  }
  if (shown != nullptr && options.shows_weights) std::ranges::copy(scores, shown);
}

// Some queries of one head, which counts through the batch.
void attend_by_stages(const kernels::AttentionShape& whole, const kernels::AttentionData& data,
                      const SoftmaxOptions& options, int64_t head, int64_t first_query) {
  kernels::AttentionShape shape = whole;
  shape.queries = std::min(kStagedQueries, whole.queries - first_query);
  const int64_t first_key = visible_keys(whole, first_query).begin;
  shape.keys = visible_keys(whole, first_query + shape.queries - 1).end - first_key;
  const Array<float> scores(checked_mul(shape.queries, shape.keys));
  score_head(shape, head, data.query + first_query * shape.query.row,
             data.key + first_key * shape.key.row, shape.scale, scores.data());
  const int64_t own_head = head % shape.heads;
  for (int64_t query = first_query; query < first_query + shape.queries; ++query) {
    const auto [begin, end] = visible_keys(whole, query);
    float* row = scores.data() + (query - first_query) * shape.keys;
    const std::span<float> seen(row + begin - first_key, end - begin);
    std::fill(row, seen.data(), 0.0F);
    std::fill(seen.data() + seen.size(), row + shape.keys, 0.0F);
    if (seen.empty()) continue;
    if (shape.cap > 0) cap_scores(seen, shape.cap);
    const int64_t mask_offset = head / shape.heads * shape.mask.batch + own_head * shape.mask.head +
                                query * shape.mask.row + begin;
    const int64_t shown_offset = (head * whole.queries + query) * options.shown_keys + begin;
    weigh_scores(seen, data.mask != nullptr ? data.mask + mask_offset : nullptr, options,
                 options.sinks != nullptr ? options.sinks[own_head] : 0,
                 options.shown != nullptr ? options.shown + shown_offset : nullptr);
  }
  weigh_values(shape, head, scores.data(), data.value + first_key * shape.value.row,
               data.output + first_query * shape.output.row);
}

}  // namespace

Dims split_hidden(const Dims& shape, int64_t heads, std::string_view what) {
  SARD_REQUIRE(shape.rank() == 3, "{} must have rank 3, but has shape {}", what, shape);
  SARD_REQUIRE(!shape[2].known() || shape[2].value() % heads == 0,
               "the hidden size of {}, {}, does not divide into {} heads", what, shape[2], heads);
  return {shape[0], heads, shape[1], shape[2] / heads};
}

void require_attention_bias(const Dims& bias, const Dims& scores) {
  require_broadcastable(bias.slice(0, 3), scores.slice(0, 3), "attention_bias");
  const Dim spare = bias[3] - scores[3];
  SARD_REQUIRE(!spare.known() || spare.value() >= 0, "attention_bias has {} columns for {} keys",
               bias[3], scores[3]);
}

kernels::HeadStrides attention_bias_strides(const Shape& bias) {
  return to_head_strides(broadcast_strides(bias));
}

float attention_scale(float scale, int64_t depth) {
  return scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(std::max<int64_t>(depth, 1)));
}

void attend(const kernels::AttentionShape& shape, const kernels::AttentionData& data,
            const SoftmaxOptions& options, float* scratch, Threads threads) {
  if (!options.has_sink && options.shown == nullptr)
    return kernels::attention(shape, data, scratch, threads);
  const int64_t blocks = ceil_div(shape.queries, kStagedQueries);
  threads.for_each(shape.batches * shape.heads * blocks, [&](int64_t task, int) {
    attend_by_stages(shape, data, options, task / blocks, task % blocks * kStagedQueries);
  });
}

}  // namespace sard::ops

#include "ops/contrib/attend.h"

#include <algorithm>
#include <cmath>

#include "base/memory.h"
#include "kernels/activation.h"
#include "kernels/softmax.h"
#include "ops/attention/heads.h"

namespace sard::ops {
namespace {

constexpr int64_t kStagedQueries = 96;

struct KeyRange {
  int64_t begin;
  int64_t end;
};

KeyRange visible_keys(const kernels::AttentionShape& shape, int64_t window, int64_t query) {
  if (!shape.causal_offset) return {0, shape.keys};
  const int64_t end = std::max<int64_t>(query + *shape.causal_offset + 1, 0);
  return {window > 0 ? std::clamp<int64_t>(end - window, 0, shape.keys) : 0,
          std::min(end, shape.keys)};
}

// Leaves out the keys before `first`.
void skip_keys(kernels::AttentionShape& shape, kernels::AttentionData& data, int64_t first) {
  shape.keys -= first;
  if (shape.causal_offset) *shape.causal_offset -= first;
  data.key += first * shape.key.row;
  data.value += first * shape.value.row;
  if (data.mask != nullptr) data.mask += first * shape.mask.column;
}

// Turns one query's scores for the keys that it sees into weights. `shown` may be null.
void weigh_scores(std::span<float> scores, const float* mask, const SoftmaxOptions& options,
                  float sink, float* shown) {
  const auto count = std::ssize(scores);
  if (options.cap > 0) {
    for (float& score : scores) score /= options.cap;
    kernels::activate({kernels::Activation::Kind::kTanh}, scores.data(), scores.data(), count);
    for (float& score : scores) score *= options.cap;
  }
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
void attend_by_stages(const kernels::AttentionShape& whole, kernels::AttentionData data,
                      const SoftmaxOptions& options, int64_t head, int64_t first_query) {
  kernels::AttentionShape shape = whole;
  shape.queries = std::min(kStagedQueries, whole.queries - first_query);
  shape.keys = visible_keys(whole, options.window, first_query + shape.queries - 1).end;
  const int64_t first_key = visible_keys(whole, options.window, first_query).begin;
  skip_keys(shape, data, first_key);
  const Array<float> scores(checked_mul(shape.queries, shape.keys));
  score_head(shape, head, data.query + first_query * shape.query.row, data.key, shape.scale,
             scores.data());
  const int64_t own_head = head % shape.heads;
  for (int64_t query = first_query; query < first_query + shape.queries; ++query) {
    const auto [begin, end] = visible_keys(whole, options.window, query);
    float* row = scores.data() + (query - first_query) * shape.keys;
    const std::span<float> seen(row + begin - first_key, end - begin);
    std::fill(row, seen.data(), 0.0F);
    std::fill(seen.data() + seen.size(), row + shape.keys, 0.0F);
    if (seen.empty()) continue;
    const int64_t mask_offset = head / shape.heads * shape.mask.batch + own_head * shape.mask.head +
                                query * shape.mask.row + begin - first_key;
    const int64_t shown_offset = (head * whole.queries + query) * options.shown_keys + begin;
    weigh_scores(seen, data.mask != nullptr ? data.mask + mask_offset : nullptr, options,
                 options.sinks != nullptr ? options.sinks[own_head] : 0,
                 options.shown != nullptr ? options.shown + shown_offset : nullptr);
  }
  weigh_values(shape, head, scores.data(), data.value,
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
  const Shape steps = contiguous_strides(bias);
  const auto step = [&](int axis) { return bias[axis] == 1 ? 0 : steps[axis]; };
  return {step(0), step(1), step(2)};
}

float attention_scale(float scale, int64_t depth) {
  return scale != 0 ? scale : 1 / std::sqrt(static_cast<float>(std::max<int64_t>(depth, 1)));
}

void attend(kernels::AttentionShape shape, kernels::AttentionData data,
            const SoftmaxOptions& options, std::span<float> scratch, Threads threads) {
  const int64_t first_key = visible_keys(shape, options.window, 0).begin;
  const bool window_moves =
      visible_keys(shape, options.window, shape.queries - 1).begin > first_key;
  if (window_moves || options.cap > 0 || options.has_sink || options.shown != nullptr) {
    const int64_t blocks = ceil_div(shape.queries, kStagedQueries);
    threads.for_each(shape.batches * shape.heads * blocks, [&](int64_t task, int) {
      attend_by_stages(shape, data, options, task / blocks, task % blocks * kStagedQueries);
    });
    return;
  }
  skip_keys(shape, data, first_key);
  const int64_t needed = kernels::attention_scratch_size(shape, threads);
  const Array<float> larger = needed > std::ssize(scratch) ? Array<float>(needed) : Array<float>();
  kernels::attention(shape, data, larger.empty() ? scratch.data() : larger.data(), threads);
}

}  // namespace sard::ops

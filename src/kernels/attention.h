// softmax(scale * Q * K' + mask) * V in float, a block of queries at a time.
#pragma once

#include <cstdint>
#include <optional>

#include "base/threads.h"

namespace sard::kernels {

// Steps in floats along [batch, head, row, column]; 0 broadcasts.
struct HeadStrides {
  int64_t batch = 0;
  int64_t head = 0;
  int64_t row = 0;
  int64_t column = 1;
};

struct AttentionShape {
  int64_t batches = 0;
  int64_t heads = 0;
  int64_t group = 1;  // neighbouring query heads that share one head of keys and values
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t depth = 0;
  int64_t value_depth = 0;
  HeadStrides query;   // rows are queries; columns must be adjacent
  HeadStrides key;     // rows are keys
  HeadStrides value;   // rows are keys
  HeadStrides mask;    // rows are queries, and columns are keys, with a step of 0 or 1
  HeadStrides output;  // rows are queries; columns must be adjacent
  float scale = 1;
  // Query q then sees only the keys up to q + causal_offset.
  std::optional<int64_t> causal_offset;
  // A row whose softmax is NaN, as a fully masked one's is, gives zeros instead.
  bool zeroes_nan_rows = false;
  // Query q then sees only the keys from q + window_offset on.
  std::optional<int64_t> window_offset;
  float cap = 0;  // If positive, a score becomes cap * tanh(score / cap) before it is masked.
};

struct AttentionData {
  const float* query;
  const float* key;
  const float* value;
  const float* mask;  // added to the scores; may be null
  float* output;
};

// In floats. It is enough for any mask, and for fewer batches or keys.
int64_t attention_scratch_size(const AttentionShape& shape, Threads threads);

// `scratch` is aligned like a Buffer. Keys that the mask hides with -1e30 or less, at either end of
// a row that has others, may be left unread.
void attention(const AttentionShape& shape, const AttentionData& data, float* scratch,
               Threads threads);

}  // namespace sard::kernels

// Flash attention: softmax(scale * Q * K' + mask) * V, without the matrix of scores.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/function_ref.h"
#include "base/threads.h"
#include "kernels/precision.h"

namespace sard::kernels {

// Steps in elements along [batch, head, row, column]; 0 broadcasts.
struct HeadStrides {
  int64_t batch = 0;
  int64_t head = 0;
  int64_t row = 0;
  int64_t column = 1;

  int64_t offset(int64_t batch_index, int64_t head_index, int64_t row_index = 0) const {
    return batch_index * batch + head_index * head + row_index * row;
  }
};

// One entry of the batch.
struct KeySequence {
  int64_t keys = 0;             // The rest are padding.
  int64_t position = 0;         // of the first query, among the keys
  int64_t queries = INT64_MAX;  // The results of any further ones may be left unwritten.
  int64_t mask_offset = 0;      // the first key's column in the mask and the selection
};

struct KeySpan {
  int64_t begin;
  int64_t end;
};

// How far before and after its own position a query looks; negative for no bound.
struct KeyWindow {
  int64_t before = -1;
  int64_t after = -1;

  // Keys outside this span are no terms of the query's result.
  KeySpan span(const KeySequence& sequence, int64_t query) const {
    const int64_t own = sequence.position + query;
    const int64_t reach =
        after < 0 ? sequence.keys : own + std::min(after, sequence.keys - own) + 1;
    const int64_t end = std::clamp<int64_t>(reach, 0, sequence.keys);
    return {before < 0 || before > own ? 0 : std::min(own - before, end), end};
  }
};

enum class Masking : uint8_t {
  // As in the attention operators: a key whose mask is minus infinity is no term, and a query
  // without terms gives zeros.
  kExcludes,
  // As in a spelled-out graph: the mask is only added, so a hidden key's NaN still counts.
  kAdds,
  // The same, but weights that are NaN become zeros before they multiply the values.
  kAddsAndZeroesNan,
};

struct AttentionShape {
  int64_t batches = 0;
  int64_t heads = 0;
  int64_t group = 1;  // neighbouring query heads that share one head of keys and values
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t depth = 0;
  int64_t value_depth = 0;
  HeadStrides query;      // rows are queries; columns must be adjacent
  HeadStrides key;        // rows are keys
  HeadStrides value;      // rows are keys
  HeadStrides mask;       // rows are queries, and columns are keys, with a step of 0 or 1
  HeadStrides selection;  // the same; it broadcasts wherever the mask does
  HeadStrides output;     // rows are queries; columns must be adjacent
  double scale = 1;
  float cap = 0;  // If positive, a score becomes cap * tanh(score / cap) before it is masked.
  KeyWindow window;
  int64_t position = 0;  // of the first query, unless each sequence has its own
  Masking masking = Masking::kExcludes;
  Precision precision = Precision::kFloat;
  bool has_half_cache = false;  // The keys and values are float16, with adjacent columns.

  KeySequence sequence(const KeySequence* listed, int64_t batch) const {
    return listed != nullptr ? listed[batch] : KeySequence{keys, position};
  }
  double multiply_adds() const {
    return static_cast<double>(batches * heads * queries) * static_cast<double>(keys) *
           static_cast<double>(depth + value_depth);
  }
};

// Writes one head of a sequence's keys and values.
using HeadFiller = FunctionRef<void(int64_t batch, int64_t key_head)>;

// Calls it for every head.
void fill_heads(const AttentionShape& shape, HeadFiller fill, Threads threads);

struct AttentionData {
  const float* query;
  const float* key;
  const float* value;
  float* output;
  // The rest may be null.
  const float* mask = nullptr;         // added to the scores
  const uint8_t* selection = nullptr;  // Where this is 0, the mask takes the score's place.
  const float* sinks = nullptr;        // for each head, a further score that weighs no value
  const KeySequence* sequences = nullptr;
  // In decoding, a head is filled just before it is read, so that it is fetched from memory once.
  const HeadFiller* fill = nullptr;
};

// In floats.
int64_t flash_attention_scratch_size(const AttentionShape& shape, Threads threads);

// `scratch` is aligned like a Buffer.
void flash_attention(const AttentionShape& shape, const AttentionData& data, float* scratch,
                     Threads threads);

}  // namespace sard::kernels

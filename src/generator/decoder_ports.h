// Which of a model's inputs and outputs are what, in a decoder with a KV cache.
#pragma once

#include "ir/model.h"

namespace sard {

struct DecoderPorts {
  // Keys or values of one layer, as [batch, heads, tokens, depth].
  struct Cache {
    size_t past;
    size_t present;
    int64_t heads;
    int64_t depth;
  };

  DecoderPorts() = default;
  // Throws if the model is no such decoder. `head_size` serves where a cache's depth is free.
  DecoderPorts(const Model& model, int64_t head_size);

  size_t tokens = 0;
  std::optional<size_t> mask;
  std::optional<size_t> positions;
  std::optional<size_t> uses_cache;  // a flag that picks a merged decoder's branch
  size_t logits = 0;
  std::vector<Cache> caches;
  // Whether each cache may be a buffer that is longer than its sequences, and grows in place.
  bool has_buffers = false;
};

// Makes the logits those of the last token, in float.
void keep_last_logits(Model& model, const DecoderPorts& ports);

// Makes the ports of float caches float16.
void halve_caches(Model& model, const DecoderPorts& ports);

}  // namespace sard

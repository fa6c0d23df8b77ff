// Which of a model's inputs and outputs are what, in a decoder with a KV cache.
#pragma once

#include "ir/model.h"

namespace sard {

// What decoder_edits.h adds to the ports.
inline constexpr std::string_view kBufferDenotation = "SARD_CAPACITY";  // of a cache's third axis
inline constexpr std::string_view kShapeSuffix = ".shape";
inline constexpr std::string_view kPastLengths = "sard.past_lengths";
inline constexpr std::string_view kPastLength = "sard.past_length";
inline constexpr std::string_view kLastKeys = "sard.last_keys";
inline constexpr std::string_view kCapacity = "sard.capacity";

struct DecoderPorts {
  // What one run hands to the next.
  struct Cache {
    enum class Kind : uint8_t {
      kCopied,  // keys or values, as [batch, heads, tokens, depth]
      kBuffer,  // the same, but longer than the sequences, which grow in place
      kState,   // of a convolution or a recurrence: of one size for any number of tokens
    };

    size_t past;
    size_t present;
    Kind kind;
    Shape shape;  // for one sequence of no tokens
    // Inputs that are given the shapes that a buffer's past and present would have without it.
    std::optional<size_t> past_shape;
    std::optional<size_t> present_shape;
  };

  DecoderPorts() = default;
  // Throws if these are no such decoder's. `head_size` serves where a cache's depth is free.
  DecoderPorts(const std::vector<Port>& inputs, const std::vector<Port>& outputs,
               int64_t head_size);

  bool has(Cache::Kind kind) const;
  // Whether sequences of unequal length can share a run.
  bool takes_batches() const;

  size_t tokens = 0;
  std::optional<size_t> mask;
  std::optional<size_t> positions;
  std::optional<size_t> uses_cache;    // a flag that picks a merged decoder's branch
  std::optional<size_t> past_lengths;  // of each sequence
  std::optional<size_t> past_length;   // of the only one
  std::optional<size_t> last_keys;     // each sequence's length with the new tokens, less one
  std::optional<size_t> capacity;      // of the buffers
  size_t logits = 0;
  std::vector<Cache> caches;
};

}  // namespace sard

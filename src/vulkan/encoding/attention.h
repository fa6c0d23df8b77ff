// Attention, and the copies that bring heads into place for it.
#pragma once

#include "ops/attention/heads.h"
#include "vulkan/encoding/kernel.h"

namespace sard::vulkan {

struct AttentionSpans {
  Span output;
  Span query;
  Span key;
  Span value;
  Span mask;
  Span selection;
  Span last_keys;  // an int32 for each sequence; not with a selection
  bool mask_is_bool = false;
};

// With a negative `shape.position`, each sequence's last query stands at its last key.
void encode_attention(Encoder& encoder, const kernels::AttentionShape& shape,
                      const AttentionSpans& spans);

struct HeadsAt {
  Span span;
  kernels::HeadStrides strides;
  int64_t offset = 0;
};

// heads.comp explains the fields.
struct HeadCopy {
  Shape shape;  // [batch, heads, tokens, depth]
  HeadsAt from;
  HeadsAt to;
  bool rounds_to_half = false;
  uint32_t writes = codes::kWritesTokens;

  uint32_t places_kind = codes::kPlacesInOrder;
  Span places;
  std::array<int64_t, 2> place_strides = {};
  int64_t fresh = 0;
  int64_t most_keys = 0;
  int64_t most_past = 0;
  bool starts = false;

  int64_t pairs = 0;
  bool interleaved = false;
  Span cosines;
  Span sines;
  int64_t angle_stride = 1;
};

void encode_head_copy(Encoder& encoder, const HeadCopy& copy);

}  // namespace sard::vulkan

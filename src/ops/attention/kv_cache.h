// The keys, or the values, that an attention operator carries from `past` to `present`.
#pragma once

#include "base/function_ref.h"
#include "ops/attention/heads.h"

namespace sard::ops {

// A view of [batch, heads, capacity, depth]. It lies in the present output, or in scratch memory if
// the node has none.
class KvCache {
 public:
  // One sequence's length, in tokens.
  struct Length {
    int64_t past;   // that are kept from the past input
    int64_t fresh;  // that are appended
  };
  using TokenWriter = FunctionRef<void(int64_t token, void* row)>;

  KvCache(PrepareContext& context, size_t past_input, size_t present_output, DType type,
          const Shape& shape);

  // The whole cache, which `append` fills.
  Tensor tensor(const RunContext& context) const;

  // Keeps one head's past, has `write` give its fresh tokens, and zeroes the spare capacity. If the
  // present lies in the past's memory, only the fresh tokens are written.
  void append(const RunContext& context, int64_t batch, int64_t head, Length length,
              TokenWriter write) const;

 private:
  std::byte* bytes(const RunContext& context) const;

  size_t past_input_;
  size_t present_output_;
  DType type_;
  Shape shape_;
  Scratch<std::byte> memory_;
};

// Queries, keys or values in an input. They are read where they lie, unless a past, a present or a
// bias calls for a copy.
struct Projection {
  static constexpr size_t kNone = SIZE_MAX;

  // Returns what `tensor` will. A past that is a buffer keeps its length, and its type in any case.
  Heads plan(PrepareContext& context, size_t past_input = kNone, size_t present_output = kNone,
             bool is_buffer = false);
  Tensor tensor(const RunContext& context) const;
  // Makes one head's copy, if there is any, with `kept` tokens of the past.
  void fill(const RunContext& context, int64_t batch, int64_t head, int64_t kept,
            const Tensor* bias = nullptr) const;

  size_t input = 0;
  Heads fresh = {Shape::filled(4, 0)};
  int64_t offset = 0;
  std::optional<int64_t> bias_offset;
  int64_t past = 0;                // the length of that input
  DType type = DType::kUndefined;  // of what `tensor` returns
  std::optional<KvCache> cache;
};

// The shape rule of caches that grow by the fresh `key` and `value`, given as heads. The values'
// past input and present output follow the keys'. Returns the presents' length.
Dim infer_growing_caches(ShapeContext& context, size_t past_input, size_t present_output,
                         const Dim& batch, const Dims& key, const Dims& value,
                         bool are_buffers = false);

}  // namespace sard::ops

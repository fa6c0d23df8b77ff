// A decoder and its KV caches, which have a slot for each sequence.
#pragma once

#include "generator/cache_buffer.h"
#include "generator/decoder_ports.h"
#include "generator/model_folder.h"
#include "session/session.h"

namespace sard {

// After a failure, each slot still holds the tokens that it says it does, though they may be fewer.
class Decoder {
 public:
  Decoder(const ModelFolder& folder, const SessionOptions& options);

  const Session& session() const { return session_; }

  int64_t slot_count() const { return std::ssize(slots_); }
  // Those that stay keep their tokens.
  void set_slot_count(int64_t count);
  // On a GPU, where a buffer is costly to move, the next ones get room for so many tokens.
  void expect_length(int64_t length);
  void swap_slots(int64_t left, int64_t right);

  std::span<const int64_t> tokens(int64_t slot) const { return slots_[slot].tokens; }
  // A recurrent state cannot go back, so a slot that has one loses all its tokens.
  void truncate(int64_t slot, int64_t length);

  // Appends one or more tokens, and returns the logits of the next.
  Tensor read(int64_t slot, std::span<const int64_t> tokens);
  // Appends one token to each of the first slots, and returns each one's logits.
  std::vector<Tensor> step(std::span<const int64_t> tokens);

 private:
  struct Slot {
    std::vector<int64_t> tokens;
    std::vector<Tensor> copies;  // by cache, of those that are copied
  };

  Tensor read_chunks(int64_t slot, std::span<const int64_t> tokens);
  Tensor run(int64_t first_slot, int64_t slots, std::span<const int64_t> tokens, bool wants_logits);
  void add_token_inputs(std::span<const Slot> slots, std::span<const int64_t> tokens,
                        std::vector<Value>& inputs) const;
  void add_cache_inputs(int64_t first_slot, int64_t slots, int64_t fresh,
                        std::vector<Value>& inputs);
  CacheBuffer new_cache(size_t index, int64_t slots, int64_t length) const;
  void resize_buffers(int64_t slots, int64_t capacity);

  Session session_;
  DecoderPorts ports_;
  bool takes_chunks_ = true;
  std::vector<Slot> slots_;
  DeviceId device_;
  std::vector<CacheBuffer> buffers_;  // by cache, of those that are not copied
  int64_t capacity_ = 0;              // in tokens
  int64_t expected_length_ = 0;
};

}  // namespace sard

// Continues sequences of tokens with a decoder.
#pragma once

#include "generator/decoder.h"
#include "generator/sampler.h"

namespace sard {

class Generator {
 public:
  static constexpr int64_t kEnded = -1;

  Generator(const std::filesystem::path& path, const SessionOptions& options);

  const ModelFolder& folder() const { return folder_; }
  const Session& session() const { return decoder_.session(); }

  // Begins a turn, and ends any other. What a prompt shares with the tokens that were last at its
  // position is not read again.
  void start(std::vector<std::vector<int64_t>> prompts, int64_t max_new_tokens,
             const Sampling& sampling, std::vector<int64_t> stop_tokens);

  // Gives each sequence's next token, or kEnded, and returns whether any has one. A call that is
  // stopped can be repeated.
  bool next(std::span<int64_t> tokens);

 private:
  struct Sequence {
    size_t position;  // among the prompts
    std::vector<int64_t> tokens;
    std::mt19937_64 random;
    size_t most_tokens;
    Tensor logits;  // of the next token, once they are known
  };

  void compute_logits();

  ModelFolder folder_;
  Decoder decoder_;
  Sampling sampling_;
  std::vector<int64_t> stop_tokens_;
  std::vector<Sequence> sequences_;  // by slot
  size_t active_ = 0;                // These come first.
};

}  // namespace sard

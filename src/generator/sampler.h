// Chooses the next token from its logits.
#pragma once

#include <cstdint>
#include <random>
#include <span>

namespace sard {

// Applied in this order, as transformers does.
struct Sampling {
  double repetition_penalty = 1;
  double temperature = 0;  // 0 takes the likeliest token
  int64_t top_k = 0;       // 0 keeps all
  double top_p = 1;
  uint64_t seed = 0;

  void check() const;
};

// `earlier` are the sequence's tokens so far. The logits are overwritten.
int64_t sample(const Sampling& sampling, std::span<float> logits, std::span<const int64_t> earlier,
               std::mt19937_64& random);

}  // namespace sard

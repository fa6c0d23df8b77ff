#include "generator/sampler.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/error.h"

namespace sard {
namespace {

struct Candidate {
  double weight;
  int64_t token;

  bool operator<(const Candidate& other) const {
    return weight != other.weight ? weight > other.weight : token < other.token;
  }
};

void penalize(double penalty, std::span<float> logits, std::span<const int64_t> earlier) {
  std::vector<bool> is_done(logits.size());
  for (const int64_t token : earlier) {
    if (token < 0 || token >= std::ssize(logits) || is_done[token]) continue;
    is_done[token] = true;
    logits[token] =
        static_cast<float>(logits[token] < 0 ? logits[token] * penalty : logits[token] / penalty);
  }
}

double total_weight(std::span<const Candidate> candidates) {
  double total = 0;
  for (const Candidate& candidate : candidates) total += candidate.weight;
  return total;
}

// The fewest of the likeliest that have this share of the weight. Only those get sorted.
void keep_nucleus(std::vector<Candidate>& candidates, double share) {
  double missing = share * total_weight(candidates);
  auto kept = candidates.begin();
  for (auto sorted = kept; kept != candidates.end() && missing > 0; missing -= kept++->weight) {
    if (kept != sorted) continue;
    sorted += std::min(64 + 4 * (kept - candidates.begin()), candidates.end() - kept);
    std::partial_sort(kept, sorted, candidates.end(), std::less<>());
  }
  candidates.erase(kept, candidates.end());
}

}  // namespace

void Sampling::check() const {
  const auto require = [](bool holds, std::string_view rule) {
    SARD_REQUIRE(holds, ErrorCode::kInvalidArgument, "{}", rule);
  };
  require(repetition_penalty > 0 && std::isfinite(repetition_penalty),
          "repetition_penalty must be positive");
  require(temperature >= 0 && std::isfinite(temperature), "temperature must be 0 or more");
  require(top_k >= 0, "top_k must be 0 or more");
  require(top_p > 0 && top_p <= 1, "top_p must be above 0, and at most 1");
}

int64_t sample(const Sampling& sampling, std::span<float> logits, std::span<const int64_t> earlier,
               std::mt19937_64& random) {
  if (sampling.repetition_penalty != 1) penalize(sampling.repetition_penalty, logits, earlier);
  float largest = -INFINITY;
  int64_t likeliest = 0;
  for (int64_t token = 0; token < std::ssize(logits); ++token) {
    if (logits[token] <= largest) [[likely]]
      continue;
    largest = logits[token];
    likeliest = token;
    SARD_REQUIRE(!std::isnan(largest), "the model's logit for token {} is NaN", token);
  }
  if (sampling.temperature == 0 || std::isinf(largest)) return likeliest;

  std::vector<Candidate> candidates;
  candidates.reserve(logits.size());
  for (int64_t token = 0; token < std::ssize(logits); ++token)
    candidates.push_back({(double{logits[token]} - largest) / sampling.temperature, token});
  if (sampling.top_k > 0 && sampling.top_k < std::ssize(candidates)) {
    std::partial_sort(candidates.begin(), candidates.begin() + sampling.top_k, candidates.end(),
                      std::less<>());
    candidates.resize(sampling.top_k);
  }
  for (Candidate& candidate : candidates) candidate.weight = std::exp(candidate.weight);
  if (sampling.top_p < 1) keep_nucleus(candidates, sampling.top_p);
  // The standard library's distributions differ between its implementations.
  double rest = static_cast<double>(random() >> 11) * 0x1p-53 * total_weight(candidates);
  for (const Candidate& candidate : candidates) {
    rest -= candidate.weight;
    if (rest < 0) return candidate.token;
  }
  return likeliest;
}

}  // namespace sard

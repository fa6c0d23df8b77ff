#include "ops/experts/routing.h"

#include <algorithm>
#include <cmath>

namespace sard::ops {
namespace {

bool is_taken(std::span<const Route> routes, int64_t expert) {
  return std::ranges::find(routes, expert, &Route::expert) != routes.end();
}

// Of equals the last, as in ONNX Runtime.
int64_t best_expert(std::span<const float> scores, std::span<const Route> taken) {
  int64_t best = -1;
  for (int64_t expert = 0; expert < std::ssize(scores); ++expert) {
    if ((best < 0 || scores[expert] >= scores[best]) && !is_taken(taken, expert)) best = expert;
  }
  return best;
}

// PhiMoE's: the share of the best score among those that are left, and within 2% of it.
float sparse_share(std::span<const float> scores, std::span<const Route> taken, float best) {
  float sum = 0;
  for (int64_t expert = 0; expert < std::ssize(scores); ++expert) {
    const float score = scores[expert];
    if (!is_taken(taken, expert) && !(best - score > 0.02F * std::max(std::abs(score), best)))
      sum += std::exp(score - best);
  }
  return 1 / sum;
}

}  // namespace

Router::Router(const Attributes& attributes)
    : choices_(attributes.get_int("k", 1)),
      normalizes_(attributes.get_flag("normalize_routing_weights")),
      is_sparse_mixer_(attributes.get_flag("use_sparse_mixer")) {
  SARD_REQUIRE(choices_ > 0, "k must be positive, but is {}", choices_);
}

void Router::route(std::span<const float> scores, const float* weights, Route* routes) const {
  const float largest = scores[best_expert(scores, {})];
  float all = 0;
  for (const float score : scores) all += std::exp(score - largest);
  float chosen = 0;
  for (int64_t choice = 0; choice < choices_; ++choice) {
    const std::span<const Route> taken(routes, choice);
    const int64_t expert = best_expert(scores, taken);
    routes[choice] = {expert, weights != nullptr ? weights[expert]
                              : is_sparse_mixer_ ? sparse_share(scores, taken, scores[expert])
                                                 : std::exp(scores[expert] - largest) / all};
    chosen += routes[choice].weight;
  }
  for (int64_t choice = 0; normalizes_ && chosen != 0 && choice < choices_; ++choice)
    routes[choice].weight /= chosen;
}

}  // namespace sard::ops

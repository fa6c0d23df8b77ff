// Which experts a token goes to, and with what weights.
#pragma once

#include <span>

#include "ir/attributes.h"

namespace sard::ops {

struct Route {
  int64_t expert;
  float weight;
};

class Router {
 public:
  explicit Router(const Attributes& attributes);

  int64_t choices() const { return choices_; }

  // Writes the routes of one token. They are weighted by the softmax of the `scores`, unless
  // `weights` has a number for each expert.
  void route(std::span<const float> scores, const float* weights, Route* routes) const;

 private:
  int64_t choices_;
  bool normalizes_;
  bool is_sparse_mixer_;
};

}  // namespace sard::ops

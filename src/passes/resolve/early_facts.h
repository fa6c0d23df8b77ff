// What can be told of a value before types are known: enough to settle the tests with which a
// function guards its optional inputs.
#pragma once

#include <optional>
#include <span>

#include "ir/graph.h"

namespace sard {

struct EarlyFacts {
  bool absent = false;
  bool never_empty = false;       // it is not of an optional type
  std::optional<int64_t> number;  // it is an integer or bool scalar of this value
};

EarlyFacts facts_of_constant(const Tensor& tensor);

// What holds of each of the node's outputs. The node need not be valid.
EarlyFacts facts_of_outputs(const Node& node, std::span<const EarlyFacts> inputs);

}  // namespace sard

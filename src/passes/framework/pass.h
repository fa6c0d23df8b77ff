// What graph rewrites share.
#pragma once

#include <cstdint>

#include "ir/graph.h"
#include "registry/registry.h"

namespace sard {

struct PassContext {
  const Registry& registry;
  // Whether products are going to read constant halves as they are, so those should not be widened.
  bool keeps_half_weights = false;
  int64_t next_symbol = 0;
  int64_t folding_budget = 0;  // what is left of it
};

}  // namespace sard

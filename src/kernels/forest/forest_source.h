// An ensemble of decision trees, as a model describes it.
#pragma once

#include <cstdint>

#include "base/memory.h"

namespace sard::kernels {

// A split's position, or the complement of a leaf's.
using TreeLink = int32_t;

constexpr bool is_leaf(TreeLink link) { return link < 0; }

enum class SplitMode : uint8_t { kLeq, kLt, kGte, kGt, kEq, kNeq, kMember };

struct TreeSplit {
  double threshold;
  int32_t feature;
  TreeLink if_true;
  TreeLink if_false;
  int32_t first_member;  // of a kMember split
  SplitMode mode;
  bool nan_is_true;
};

enum class Aggregate : uint8_t { kAverage, kSum, kMin, kMax };

// Leaf i votes for targets[v] with weights[v], for each v in [starts[i], starts[i + 1]).
struct LeafVotes {
  Array<int32_t> starts;
  Array<int32_t> targets;
  Array<double> weights;
};

// All positions must be in range. Splits may share children.
struct ForestSource {
  Array<TreeSplit> splits;
  Array<TreeLink> roots;
  Array<double> members;  // sets, each ended by a NaN
  LeafVotes votes;
  int64_t target_count = 1;
  Aggregate aggregate = Aggregate::kSum;
  bool double_features = false;  // or float
};

}  // namespace sard::kernels

// The attributes of the gathering operators, for every device's kernels.
#pragma once

#include "registry/contexts.h"

namespace sard::ops {

// Of Gather and GatherElements.
inline int64_t gathered_axis(const NodeInfo& node) { return node.attributes.get_int("axis", 0); }

// Of GatherND.
inline int64_t gather_batch_axes(const NodeInfo& node) {
  return node.attributes.get_int("batch_dims", 0);
}

}  // namespace sard::ops

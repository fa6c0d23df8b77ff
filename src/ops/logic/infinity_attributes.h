// The attributes of IsInf, for every device's kernels.
#pragma once

#include "registry/contexts.h"

namespace sard::ops {

struct InfinityAttributes {
  explicit InfinityAttributes(const NodeInfo& node)
      : finds_positive(node.attributes.get_flag("detect_positive", true)),
        finds_negative(node.attributes.get_flag("detect_negative", true)) {}

  bool finds_positive;
  bool finds_negative;
};

}  // namespace sard::ops

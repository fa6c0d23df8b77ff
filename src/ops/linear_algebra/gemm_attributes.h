// The attributes of Gemm, for every device's kernels.
#pragma once

#include "registry/contexts.h"

namespace sard::ops {

struct GemmAttributes {
  explicit GemmAttributes(const NodeInfo& node)
      : alpha(node.attributes.get_float("alpha", 1.0F)),
        beta(node.attributes.get_float("beta", 1.0F)),
        transposes_a(node.attributes.get_flag("transA")),
        transposes_b(node.attributes.get_flag("transB")),
        adds_c(node.has_input(2) && beta != 0) {}

  float alpha;
  float beta;
  bool transposes_a;
  bool transposes_b;
  bool adds_c;
};

}  // namespace sard::ops

// The attributes of activations, for every device's kernels.
#pragma once

#include "ops/common/lines.h"
#include "registry/operator.h"

namespace sard::ops {

// Elu, Celu and Selu: x > 0 ? slope * x : scale * (exp(x * rate) - 1)
struct ExponentialUnitAttributes {
  explicit ExponentialUnitAttributes(const NodeInfo& node) {
    if (node.definition.name == "Selu") {
      slope = node.attributes.get_float("gamma", node.opset < 6 ? 1.0507F : 1.05070102F);
      scale = slope * node.attributes.get_float("alpha", node.opset < 6 ? 1.6732F : 1.67326319F);
      return;
    }
    scale = node.attributes.get_float("alpha", 1);
    if (node.definition.name != "Celu") return;
    SARD_REQUIRE(scale != 0, "alpha must not be 0");
    rate = 1 / scale;
  }

  double slope = 1;
  double scale = 1;
  double rate = 1;
};

struct ThresholdedReluAttributes {
  explicit ThresholdedReluAttributes(const NodeInfo& node)
      : alpha(node.attributes.get_float("alpha", 1)) {}

  float alpha;
};

struct ShrinkAttributes {
  explicit ShrinkAttributes(const NodeInfo& node)
      : bias(node.attributes.get_float("bias", 0)),
        lambda(node.attributes.get_float("lambd", 0.5F)) {}

  float bias;
  float lambda;
};

class SoftmaxAttributes {
 public:
  explicit SoftmaxAttributes(const NodeInfo& node)
      : flattens_(node.opset < 13), axis_(node.attributes.get_int("axis", flattens_ ? 1 : -1)) {}

  int axis(int rank) const { return normalize_axis(axis_, rank); }
  Lines lines(const Shape& shape) const {
    const int first = axis(shape.rank());
    return Lines::along(shape, first, flattens_ ? shape.rank() : first + 1);
  }

 private:
  bool flattens_;  // Before opset 13, every axis from `axis` on belongs to the line.
  int64_t axis_;
};

}  // namespace sard::ops

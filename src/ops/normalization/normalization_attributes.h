// The attributes of normalizations, for every device's kernels.
#pragma once

#include "registry/operator.h"

namespace sard::ops {

// LayerNormalization and RMSNormalization.
struct LayerNormalizationAttributes {
  explicit LayerNormalizationAttributes(const NodeInfo& node)
      : centered(node.definition.name == "LayerNormalization"),
        axis(node.attributes.get_int("axis", -1)),
        epsilon(node.attributes.get_float("epsilon", 1e-5F)) {}

  bool centered;
  int64_t axis;
  float epsilon;
};

// GroupNormalization and InstanceNormalization.
struct GroupNormalizationAttributes {
  explicit GroupNormalizationAttributes(const NodeInfo& node)
      : epsilon(node.attributes.get_float("epsilon", 1e-5F)) {
    if (node.definition.name == "InstanceNormalization") return;
    groups = node.attributes.get_int("num_groups");
    SARD_REQUIRE(groups > 0, "num_groups must be positive, but is {}", groups);
    parameters_per_group = node.opset < 21;
  }

  float epsilon;
  int64_t groups = 0;  // 0 for as many as there are channels
  bool parameters_per_group = false;
};

struct BatchNormalizationAttributes {
  explicit BatchNormalizationAttributes(const NodeInfo& node)
      : epsilon(node.attributes.get_float("epsilon", 1e-5F)),
        // Before opset 14 the outputs tell the mode; exporters left `is_test` unset.
        trains(node.opset >= 14 ? node.attributes.get_flag("training_mode")
                                : node.output_count > 1 && !node.attributes.get_flag("is_test")) {}

  float epsilon;
  bool trains;
};

}  // namespace sard::ops

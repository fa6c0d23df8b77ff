// The attributes of reductions and scans, for every device's kernels.
#pragma once

#include "ops/common/reduction_plan.h"
#include "registry/operator.h"

namespace sard::ops {

class ReducedAxes {
 public:
  explicit ReducedAxes(const NodeInfo& node)
      : axes_(node.attributes.get_ints("axes")),
        none_if_empty_(node.attributes.get_flag("noop_with_empty_axes")) {}

  // `input` is the node's input of axes, or null.
  AxisSet chosen(const Tensor* input, int rank) const {
    const std::span<const int64_t> listed = input != nullptr ? input->elements<int64_t>() : axes_;
    AxisSet axes;
    if (listed.empty() && !none_if_empty_) return axes.set();
    for (const int64_t axis : listed) axes.set(normalize_axis(axis, rank));
    return axes;
  }

 private:
  Ints axes_;
  bool none_if_empty_;
};

struct ArgExtremeAttributes {
  explicit ArgExtremeAttributes(const NodeInfo& node)
      : largest(node.definition.name == "ArgMax"),
        takes_last(node.attributes.get_flag("select_last_index")),
        axis(node.attributes.get_int("axis", 0)) {}

  bool largest;
  bool takes_last;
  int64_t axis;
};

struct CumulativeAttributes {
  explicit CumulativeAttributes(const NodeInfo& node)
      : axis(node.attributes.get_int("axis", 0)),
        exclusive(node.attributes.get_flag("exclusive")),
        reverse(node.attributes.get_flag("reverse")) {}

  Lines lines(const CallView& call) const {
    return Lines::along(call.input(0).shape(),
                        call.has_input(1) ? to_integer(call.input(1), "axis") : axis);
  }

  int64_t axis;  // where it is no input
  bool exclusive;
  bool reverse;
};

}  // namespace sard::ops

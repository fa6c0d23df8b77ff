// The attributes of the operators that rearrange elements, for every device's kernels.
#pragma once

#include "ops/common/integer_list.h"
#include "ops/movement/padding.h"
#include "registry/operator.h"

namespace sard::ops {

inline int64_t concat_axis(const NodeInfo& node) {
  return node.opset < 4 ? node.attributes.get_int("axis", 1) : node.attributes.get_int("axis");
}

inline int64_t split_axis(const NodeInfo& node) { return node.attributes.get_int("axis", 0); }

inline bool keeps_upper_triangle(const NodeInfo& node) {
  return node.attributes.get_flag("upper", true);
}

struct PadAttributes {
  enum Input : size_t { kData, kPads, kValue, kAxes };

  explicit PadAttributes(const NodeInfo& node)
      : mode(node.attributes.get_choice<PadMode>("mode", {"constant", "reflect", "edge", "wrap"})),
        pads(node.attributes.get_ints(node.opset < 2 ? "paddings" : "pads")) {
    if (!node.attributes.has("value")) return;
    const float number = node.attributes.get_float("value");
    value = node.input_type(kData) == DType::kFloat64 ? Tensor::scalar<double>(number)
                                                      : Tensor::scalar(number);
  }

  static Shape padded_axes(bool given, IntegerList listed, int rank) {
    return given ? distinct_axes(listed, rank) : all_axes(rank);
  }

  // What each axis gains at its start.
  Shape before(const CallView& call) const {
    const int rank = call.input(kData).rank();
    const Shape axes = padded_axes(call.has_input(kAxes), given_list(call, kAxes), rank);
    const IntegerList given = given_list(call, kPads, pads);
    Shape amounts = Shape::filled(rank, 0);
    for (int index = 0; index < axes.rank(); ++index) amounts[axes[index]] = given[index];
    return amounts;
  }

  PadMode mode;
  Ints pads;
  Tensor value;  // empty if it is an input, or zero
};

}  // namespace sard::ops

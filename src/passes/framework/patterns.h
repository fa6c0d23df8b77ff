// Readings of common nodes that several passes match on.
#pragma once

#include <optional>

#include "kernels/elementwise/activation.h"
#include "passes/framework/pass.h"

namespace sard {

// The value with one constant factor taken off, if a Mul or Div makes it so.
struct Scaled {
  ValueId value;
  float factor;
};
std::optional<Scaled> as_scaled(const Graph& graph, ValueId id);

// The same for a constant term of an Add.
struct Shifted {
  ValueId value;
  float term;
};
std::optional<Shifted> as_shifted(const Graph& graph, ValueId id);

// The value as a float scalar that would not raise the rank of `partner` by broadcasting.
std::optional<float> scalar_beside(const Graph& graph, ValueId id, ValueId partner);

// What a Clip does, if each bound among its inputs is a constant of at most `max_rank` axes.
std::optional<kernels::Activation> constant_clamp(const Graph& graph, const Node& clip,
                                                  int max_rank);

// Whether a constant is a number, or the reciprocal of its reciprocal, that an exporter may have
// rounded to float or to halves.
bool is_about(double constant, double number);

// Before opset 7, arithmetic broadcasts by other rules, which no pass allows for.
inline constexpr int kFirstOpsetWithNumpyBroadcast = 7;
inline bool broadcasts_like_numpy(const Node& node) {
  return node.opset >= kFirstOpsetWithNumpyBroadcast;
}

// A Transpose's order of axes, each in [0, rank); nothing if it is unknown or wrong.
std::optional<Ints> permutation_of(const Graph& graph, const Node& transpose);
Ints identity_permutation(int rank);
// The one transposition that does what the two do in turn.
Ints compose(const Ints& first, const Ints& second);

// The axes of a Reduce node, each in [0, rank), if they are listed and constant.
std::optional<Ints> reduced_axes(const Graph& graph, const Node& node);

// Whether a constant has `count` floats, all along the axis that is `trailing` before the last.
bool lies_along(const Tensor* constant, int64_t count, int trailing, int max_rank);

// x * scale + shift, for each channel.
struct ChannelAffine {
  explicit ChannelAffine(int64_t channels) : scales(channels, 1.0), shifts(channels, 0.0) {}

  Array<double> scales;
  Array<double> shifts;
};

// Infinite terms would cancel to NaN once they are spread over a sum.
bool is_finite(const ChannelAffine& affine);

// What a BatchNormalization with constant statistics does outside training.
std::optional<ChannelAffine> normalization_affine(const Graph& graph, const Node& node,
                                                  int64_t channels);

}  // namespace sard

#include "passes/framework/patterns.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "passes/framework/rewrite.h"
#include "tensor/convert.h"

namespace sard {
namespace {

// The variable input of a node whose other input is a scalar, and that scalar.
std::optional<Scaled> split_scalar(const Graph& graph, const Node* node, bool commutes) {
  if (node == nullptr || !broadcasts_like_numpy(*node)) return std::nullopt;
  for (size_t side = 0; side < (commutes ? 2 : 1); ++side) {
    const ValueId value = node->input(side);
    if (const auto scalar = scalar_beside(graph, node->input(1 - side), value))
      return Scaled{value, *scalar};
  }
  return std::nullopt;
}

std::optional<Ints> normalized(Ints axes, int rank) {
  for (int64_t& axis : axes) {
    if (axis < -rank || axis >= rank) return std::nullopt;
    if (axis < 0) axis += rank;
  }
  return axes;
}

}  // namespace

std::optional<Scaled> as_scaled(const Graph& graph, ValueId id) {
  if (const auto product = split_scalar(graph, producer_of(graph, id, "Mul"), true)) return product;
  const auto quotient = split_scalar(graph, producer_of(graph, id, "Div"), false);
  if (!quotient || !std::isnormal(1 / quotient->factor)) return std::nullopt;
  return Scaled{quotient->value, 1 / quotient->factor};
}

std::optional<Shifted> as_shifted(const Graph& graph, ValueId id) {
  const auto sum = split_scalar(graph, producer_of(graph, id, "Add"), true);
  return sum ? std::optional(Shifted{sum->value, sum->factor}) : std::nullopt;
}

std::optional<float> scalar_beside(const Graph& graph, ValueId id, ValueId partner) {
  return float_scalar(graph, id, rank_of(graph, partner).value_or(0));
}

std::optional<kernels::Activation> constant_clamp(const Graph& graph, const Node& clip,
                                                  int max_rank) {
  const auto bound = [&](size_t index, float fallback) {
    return clip.input(index) == kAbsent ? fallback
                                        : float_scalar(graph, clip.input(index), max_rank);
  };
  const std::optional<float> low = bound(1, -std::numeric_limits<float>::infinity());
  const std::optional<float> high = bound(2, std::numeric_limits<float>::infinity());
  if (!low || !high) return std::nullopt;
  return kernels::Activation{kernels::Activation::Kind::kClamp, *low, *high};
}

bool is_about(double constant, double number) {
  return std::ranges::any_of(
      std::array{DType::kFloat64, DType::kFloat16, DType::kBfloat16}, [&](DType type) {
        const auto rounded = [&](double x) {
          return to_double(converted(Tensor::scalar(x), type), "a constant");
        };
        const auto matches = [&](double x) { return std::abs(constant - x) <= 2e-6 * std::abs(x); };
        return matches(rounded(number)) || matches(1 / rounded(1 / number));
      });
}

std::optional<Ints> permutation_of(const Graph& graph, const Node& transpose) {
  const std::optional<int> rank = rank_of(graph, transpose.input(0));
  if (!rank) return std::nullopt;
  Ints identity = identity_permutation(*rank);
  const Ints& listed = transpose.attributes.get_ints("perm");
  if (listed.empty()) return Ints(identity.rbegin(), identity.rend());
  std::optional<Ints> perm = normalized(listed, *rank);
  return perm && std::ranges::is_permutation(*perm, identity) ? perm : std::nullopt;
}

Ints identity_permutation(int rank) {
  Ints perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  return perm;
}

Ints compose(const Ints& first, const Ints& second) {
  Ints both = second;
  for (int64_t& axis : both) axis = first[axis];
  return both;
}

std::optional<Ints> reduced_axes(const Graph& graph, const Node& node) {
  const Tensor* input = graph.constant(node.input(1));
  const Ints axes = input != nullptr ? to_integers(*input) : node.attributes.get_ints("axes");
  const std::optional<int> rank = rank_of(graph, node.input(0));
  return axes.empty() || !rank ? std::nullopt : normalized(axes, *rank);
}

bool lies_along(const Tensor* constant, int64_t count, int trailing, int max_rank) {
  return constant != nullptr && constant->type() == DType::kFloat32 && constant->size() == count &&
         constant->rank() > trailing && constant->rank() <= max_rank &&
         constant->dim(constant->rank() - 1 - trailing) == count;
}

bool is_finite(const ChannelAffine& affine) {
  const auto fits = [](double term) { return std::abs(term) <= std::numeric_limits<float>::max(); };
  return std::ranges::all_of(affine.scales, fits) && std::ranges::all_of(affine.shifts, fits);
}

std::optional<ChannelAffine> normalization_affine(const Graph& graph, const Node& node,
                                                  int64_t channels) {
  if (node.outputs.size() != 1 || node.attributes.get_flag("training_mode")) return std::nullopt;
  if (!node.attributes.get_flag("spatial", true)) return std::nullopt;
  const float* inputs[4];
  for (size_t index = 0; index < 4; ++index) {
    const Tensor* constant = graph.constant(node.input(index + 1));
    if (!lies_along(constant, channels, 0, 1)) return std::nullopt;
    inputs[index] = constant->data<float>();
  }
  const auto [scale, bias, mean, variance] = inputs;
  const double epsilon = node.attributes.get_float("epsilon", 1e-5F);
  ChannelAffine affine(channels);
  for (int64_t channel = 0; channel < channels; ++channel) {
    affine.scales[channel] = scale[channel] / std::sqrt(variance[channel] + epsilon);
    affine.shifts[channel] = bias[channel] - mean[channel] * affine.scales[channel];
  }
  return affine;
}

}  // namespace sard

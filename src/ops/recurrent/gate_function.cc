#include "ops/recurrent/gate_function.h"

#include <algorithm>
#include <cmath>

#include "kernels/elementwise/activation.h"

namespace sard::ops {
namespace {

using Kind = GateFunction::Kind;

// A function consumes a value of activation_alpha or activation_beta only if it has a default here.
struct NamedFunction {
  std::string_view name;
  Kind kind;
  std::optional<float> alpha;
  std::optional<float> beta;
};

constexpr std::array<NamedFunction, 11> kFunctions = {
    {{"sigmoid", Kind::kSigmoid},
     {"tanh", Kind::kTanh},
     {"relu", Kind::kRelu},
     {"affine", Kind::kAffine, 1, 0},
     {"leakyrelu", Kind::kLeakyRelu, 0.01F},
     {"thresholdedrelu", Kind::kThresholdedRelu, 1},
     {"scaledtanh", Kind::kScaledTanh, 1, 1},
     {"hardsigmoid", Kind::kHardSigmoid, 0.2F, 0.5F},
     {"elu", Kind::kElu, 1},
     {"softsign", Kind::kSoftsign},
     {"softplus", Kind::kSoftplus}}};

const NamedFunction& find_function(const std::string& name) {
  std::string lower = name;
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  const auto match = std::ranges::find(kFunctions, lower, &NamedFunction::name);
  SARD_REQUIRE(match != kFunctions.end(), "'{}' is not an activation function of this operator",
               name);
  return *match;
}

float take_parameter(std::span<const float>& given, std::optional<float> fallback) {
  if (!fallback || given.empty()) return fallback.value_or(0);
  return std::exchange(given, given.subspan(1)).front();
}

}  // namespace

template <class T>
void GateFunction::apply(T* data, int64_t count) const {
  if constexpr (std::is_same_v<T, float>) {
    using Tuned = kernels::Activation::Kind;
    if (kind == Kind::kSigmoid || kind == Kind::kTanh) {
      return kernels::activate({kind == Kind::kTanh ? Tuned::kTanh : Tuned::kSigmoid}, data, data,
                               count);
    }
  }
  const auto map = [&](auto function) { std::transform(data, data + count, data, function); };
  const T a = alpha;
  const T b = beta;
  switch (kind) {
    case Kind::kSigmoid: return map([](T x) { return 1 / (1 + std::exp(-x)); });
    case Kind::kTanh: return map([](T x) { return std::tanh(x); });
    case Kind::kRelu: return map([](T x) { return x < 0 ? 0 : x; });
    case Kind::kAffine: return map([=](T x) { return a * x + b; });
    case Kind::kLeakyRelu: return map([=](T x) { return x < 0 ? a * x : x; });
    case Kind::kThresholdedRelu: return map([=](T x) { return x < a ? 0 : x; });
    case Kind::kScaledTanh: return map([=](T x) { return a * std::tanh(b * x); });
    case Kind::kHardSigmoid: return map([=](T x) { return std::clamp<T>(a * x + b, 0, 1); });
    case Kind::kElu: return map([=](T x) { return x < 0 ? a * std::expm1(x) : x; });
    case Kind::kSoftsign: return map([](T x) { return x / (1 + std::abs(x)); });
    case Kind::kSoftplus:
      return map([](T x) { return std::max<T>(x, 0) + std::log1p(std::exp(-std::abs(x))); });
  }
}

template void GateFunction::apply(float*, int64_t) const;
template void GateFunction::apply(double*, int64_t) const;

std::vector<GateFunction> read_gate_functions(const Attributes& attributes,
                                              std::span<const Kind> defaults, int64_t directions) {
  const Strings& names = attributes.get_strings("activations");
  const size_t count = defaults.size() * directions;
  // RNN's own default lists both directions, whichever is used.
  SARD_REQUIRE(names.empty() || names.size() == count || names.size() == 2 * defaults.size(),
               "attribute 'activations' must name {} functions, but names {}", count, names.size());
  std::span<const float> alphas = attributes.get_floats("activation_alpha");
  std::span<const float> betas = attributes.get_floats("activation_beta");
  std::vector<GateFunction> functions;
  for (size_t index = 0; index < count; ++index) {
    if (names.empty()) {
      functions.push_back({defaults[index % defaults.size()]});
    } else {
      const NamedFunction& named = find_function(names[index]);
      functions.push_back(
          {named.kind, take_parameter(alphas, named.alpha), take_parameter(betas, named.beta)});
    }
  }
  return functions;
}

}  // namespace sard::ops

// GELU and Swish, which are operators by themselves and also the gates of others.
#pragma once

#include <cmath>
#include <numbers>

#include "kernels/elementwise/activation.h"
#include "registry/contexts.h"

namespace sard::ops {

class GeluFunction {
 public:
  explicit GeluFunction(const NodeInfo& node)
      : by_tanh_(node.attributes.get_choice<bool>("approximate", {"none", "tanh"})) {}

  kernels::Activation activation() const {
    using Kind = kernels::Activation::Kind;
    return {by_tanh_ ? Kind::kGeluTanh : Kind::kGelu};
  }

  double operator()(double x) const {
    using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
    if (!by_tanh_) return x / 2 * std::erfc(-x / sqrt2);
    return x / (1 + std::exp(-2 * sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x)));
  }

 private:
  bool by_tanh_;
};

class SwishFunction {
 public:
  explicit SwishFunction(const NodeInfo& node) : alpha_(node.attributes.get_float("alpha", 1)) {}

  kernels::Activation activation() const { return {kernels::Activation::Kind::kSwish, alpha_}; }
  double operator()(double x) const { return x / (1 + std::exp(-alpha_ * x)); }

 private:
  float alpha_;
};

}  // namespace sard::ops

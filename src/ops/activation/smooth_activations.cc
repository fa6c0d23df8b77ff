#include "ops/activation/smooth_gates.h"
#include "ops/common/unary_operator.h"

namespace sard::ops::smooth_activations_op {

using kernels::Activation;

struct Sigmoid {
  static Activation activation() { return {Activation::Kind::kSigmoid}; }
  double operator()(double x) const { return 1 / (1 + std::exp(-x)); }
};

struct Tanh {
  static Activation activation() { return {Activation::Kind::kTanh}; }
  double operator()(double x) const { return std::tanh(x); }
};

struct Softplus {
  static constexpr kernels::Unary kKernel = kernels::Unary::kSoftplus;
  double operator()(double x) const { return log_add_exp(x, 0); }
};

struct Mish {
  static constexpr kernels::Unary kKernel = kernels::Unary::kMish;
  double operator()(double x) const { return x * std::tanh(log_add_exp(x, 0)); }
};

struct Softsign {
  template <class T>
  T operator()(T x) const {
    return x / (1 + std::abs(x));
  }
};

SARD_OPERATORS(unary_operator<Sigmoid>("Sigmoid", 1, "X:T -> Y:T"),
               unary_operator<Tanh>("Tanh", 1, "input:T -> output:T"),
               unary_operator<Softplus>("Softplus", 1, "X:T -> Y:T"),
               unary_operator<Mish>("Mish", 18, "X:T -> Y:T"),
               unary_operator<Softsign>("Softsign", 1, "input:T -> output:T"),
               unary_operator<GeluFunction>("Gelu", 20, "X:T -> Y:T", "approximate:string"),
               unary_operator<SwishFunction>("Swish", 24, "X:T -> Y:T", "alpha:float"))

}  // namespace sard::ops::smooth_activations_op

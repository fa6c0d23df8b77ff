#include "kernels/elementwise/activation.h"

#define SARD_KERNEL_FILE "kernels/elementwise/activation.cc"
#include "kernels/simd/simd.h"

#include "kernels/elementwise/gelu_pieces-inl.h"
#include "kernels/elementwise/swish_table-inl.h"
#include "kernels/simd/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

// GELU is max(x, 0) - |x| * tail(|x|), where `tail` is the upper tail of its distribution. The
// coefficients fit tail^(-1/16), which is so smooth that no exponential is needed. The absolute
// error is a few times 1e-7, and shrinks with the tail.
template <class... Coefficients>
HWY_INLINE FloatVector gelu_from_tail(FloatVector x, Coefficients... coefficients) {
  const FloatVector magnitude = at_most(hn::Abs(x), splat(10));
  FloatVector inverse_tail = polynomial(magnitude, 1.04427378F, coefficients...);
  inverse_tail = hn::Mul(inverse_tail, inverse_tail);
  inverse_tail = hn::Mul(inverse_tail, inverse_tail);
  inverse_tail = hn::Mul(inverse_tail, inverse_tail);
  inverse_tail = hn::Mul(inverse_tail, inverse_tail);
  return positive_part_less(x, hn::Div(magnitude, inverse_tail));
}

void activate_block(const Activation& activation, const float* input, float* output, int64_t rows,
                    int64_t columns, int64_t stride) {
  const auto apply = [&](auto function) HWY_ATTR {
    for (int64_t row = 0; row < rows; ++row) {
      map_floats(input + row * stride, output + row * stride, columns, function);
    }
  };
  const FloatVector alpha = splat(activation.alpha);
  const FloatVector beta = splat(activation.beta);
  const auto hard_sigmoid = [=](FloatVector x) HWY_ATTR {
    return clamp(hn::MulAdd(x, alpha, beta), splat(0), splat(1));
  };
  using Kind = Activation::Kind;
#if HWY_TARGET == HWY_AVX3
  const auto look_up = [&](const auto& table) HWY_ATTR {
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t end = row * stride + columns;
      int64_t at = row * stride;
      for (; at + 4 * kLanes <= end; at += 4 * kLanes)
        table.template map_vectors<4>(input + at, output + at, kLanes);
      for (; at < end; at += kLanes)
        table.template map_vectors<1>(input + at, output + at, end - at);
    }
  };
  if (activation.kind == Kind::kGelu || activation.kind == Kind::kGeluTanh)
    return look_up(PiecewiseGelu(gelu_pieces(activation.kind == Kind::kGeluTanh)));
  if (activation.kind == Kind::kSwish && TableSwish::takes(activation.alpha))
    return look_up(TableSwish(activation.alpha));
#endif
  switch (activation.kind) {
    case Kind::kIdentity:
      if (input != output) apply([](FloatVector x) HWY_ATTR { return x; });
      return;
    case Kind::kClamp: return apply([=](FloatVector x) HWY_ATTR { return clamp(x, alpha, beta); });
    case Kind::kLeakyRelu:
      return apply([=](FloatVector x) HWY_ATTR {
        return hn::IfThenElse(hn::Lt(x, splat(0)), hn::Mul(x, alpha), x);
      });
    case Kind::kSigmoid: return apply([](FloatVector x) HWY_ATTR { return vector_sigmoid(x); });
    case Kind::kHardSigmoid: return apply(hard_sigmoid);
    case Kind::kHardSwish:
      return apply([=](FloatVector x) HWY_ATTR { return hn::Mul(x, hard_sigmoid(x)); });
    case Kind::kSwish:
      return apply([slope = hn::Neg(alpha)](FloatVector x) HWY_ATTR {
        return hn::Div(x, hn::Add(splat(1), vector_exp(hn::Mul(x, slope))));
      });
    case Kind::kTanh: return apply([](FloatVector x) HWY_ATTR { return vector_tanh(x); });
    case Kind::kGelu:
      return apply([](FloatVector x) HWY_ATTR {
        return gelu_from_tail(x, 0.0520805158F, 0.0220425986F, 0.00350313354F, -4.86173412e-5F,
                              9.99668264e-5F, -7.51969719e-6F, 1.35320352e-6F);
      });
    case Kind::kGeluTanh:
      return apply([](FloatVector x) HWY_ATTR {
        return gelu_from_tail(x, 0.0520686023F, 0.0221366733F, 0.00318260142F, 0.000325165893F,
                              -0.00023418857F, 0.00014806824F, -2.50705725e-5F, 2.02833667e-6F);
      });
  }
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void activate(const Activation& activation, const float* input, float* output, int64_t count) {
  SARD_DISPATCH(activate_block)(activation, input, output, 1, count, 0);
}

void activate_rows(const Activation& activation, float* data, int64_t rows, int64_t columns,
                   int64_t stride) {
  if (columns == stride) return activate(activation, data, data, rows * columns);
  SARD_DISPATCH(activate_block)(activation, data, data, rows, columns, stride);
}

}  // namespace sard::kernels
#endif

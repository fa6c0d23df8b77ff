// The elementary functions of one number.
#include "ops/common/unary_operator.h"
#include "tensor/convert.h"

namespace sard::ops::elementary_op {

using kernels::Unary;

// A function that has a kernel for floats.
template <Unary kFunction, double (*kForDoubles)(double)>
struct Tuned {
  static constexpr Unary kKernel = kFunction;
  template <class T>
  T operator()(T x) const {
    return convert_number<T>(kForDoubles(static_cast<double>(x)));
  }
};

// A function that comes from the C library.
template <float (*kForFloats)(float), double (*kForDoubles)(double)>
struct Plain {
  float operator()(float x) const { return kForFloats(x); }
  double operator()(double x) const { return kForDoubles(x); }
};

struct Abs {
  static constexpr Unary kKernel = Unary::kAbs;
  template <class T>
  T operator()(T x) const {
    return wrapping_abs(x);
  }
};

struct Neg {
  static constexpr Unary kKernel = Unary::kNegate;
  template <class T>
  T operator()(T x) const {
    return wrapping_negate(x);
  }
};

double reciprocal(double x) { return 1 / x; }

constexpr TypeSet kNegatableTypes = kFloatTypes | kSignedTypes;
constexpr std::string_view kXToY = "X:T -> Y:T";
constexpr std::string_view kInputToOutput = "input:T -> output:T";

SARD_OPERATORS(unary_operator<Abs, kNumberTypes>("Abs", 1, kXToY),
               unary_operator<Neg, kNegatableTypes>("Neg", 1, kXToY),
               unary_operator<Tuned<Unary::kReciprocal, reciprocal>>("Reciprocal", 1, kXToY),
               unary_operator<Tuned<Unary::kSqrt, ::sqrt>>("Sqrt", 1, kXToY),
               unary_operator<Tuned<Unary::kFloor, ::floor>>("Floor", 1, kXToY),
               unary_operator<Tuned<Unary::kCeil, ::ceil>>("Ceil", 1, kXToY),
               unary_operator<Tuned<Unary::kRound, ::nearbyint>>("Round", 11, kXToY),
               unary_operator<Tuned<Unary::kExp, ::exp>>("Exp", 1, kInputToOutput),
               unary_operator<Tuned<Unary::kLog, ::log>>("Log", 1, kInputToOutput),
               unary_operator<Tuned<Unary::kErf, ::erf>, kNumberTypes>("Erf", 9, kInputToOutput),
               unary_operator<Tuned<Unary::kSin, ::sin>>("Sin", 7, kInputToOutput),
               unary_operator<Tuned<Unary::kCos, ::cos>>("Cos", 7, kInputToOutput),
               unary_operator<Plain<::tanf, ::tan>>("Tan", 7, kInputToOutput),
               unary_operator<Plain<::asinf, ::asin>>("Asin", 7, kInputToOutput),
               unary_operator<Plain<::acosf, ::acos>>("Acos", 7, kInputToOutput),
               unary_operator<Plain<::atanf, ::atan>>("Atan", 7, kInputToOutput),
               unary_operator<Plain<::sinhf, ::sinh>>("Sinh", 9, kInputToOutput),
               unary_operator<Plain<::coshf, ::cosh>>("Cosh", 9, kInputToOutput),
               unary_operator<Plain<::asinhf, ::asinh>>("Asinh", 9, kInputToOutput),
               unary_operator<Plain<::acoshf, ::acosh>>("Acosh", 9, kInputToOutput),
               unary_operator<Plain<::atanhf, ::atanh>>("Atanh", 9, kInputToOutput),
               unary_operator<Plain<::expm1f, ::expm1>>("Expm1", 29, kInputToOutput),
               unary_operator<Plain<::log1pf, ::log1p>>("Log1p", 29, kInputToOutput))

}  // namespace sard::ops::elementary_op

#include "ops/ml/post_transform.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/elementwise/activation.h"
#include "kernels/reduce/softmax.h"

namespace sard::ops {
namespace {

// The normal distribution's quantile.
double probit(double p) {
  if (p > 0.5) return -probit(1 - p);
  if (p == 0.5) return 0;
  if (!(p > 0)) return p == 0 ? -HUGE_VAL : std::nan("");
  // Newton's method on log(cdf), which is concave, closes in from below without overshooting.
  double x = -std::sqrt(-2 * std::log(2 * p));
  for (int step = 0; step < 8; ++step) {
    const double below = std::erfc(-x / std::numbers::sqrt2) / 2;
    if (below == 0) break;
    const double density = std::exp(-x * x / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    x -= std::log(below / p) * below / density;
  }
  return x;
}

// With `keeps_zeros`, scores of zero take no part and stay zero.
template <class T>
void softmax(std::span<T> row, bool keeps_zeros) {
  const auto takes_part = [&](T score) { return !(keeps_zeros && std::abs(score) <= 1e-7); };
  T peak = -std::numeric_limits<T>::infinity();
  for (const T score : row) peak = takes_part(score) ? std::max(peak, score) : peak;
  double sum = 0;
  for (T& score : row) sum += score = takes_part(score) ? std::exp(score - peak) : 0;
  for (T& score : row) {
    score = static_cast<T>(sum == 0 ? 1 / static_cast<double>(row.size()) : score / sum);
  }
}

}  // namespace

PostTransform post_transform_of(const Attributes& attributes) {
  return attributes.get_choice<PostTransform>(
      "post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
}

template <class T>
void apply_post_transform(PostTransform transform, T* scores, int64_t rows, int64_t columns) {
  const std::span<T> all(scores, rows * columns);
  if constexpr (std::is_same_v<T, float>) {
    if (transform == PostTransform::kLogistic) {
      return kernels::activate({kernels::Activation::Kind::kSigmoid}, scores, scores,
                               rows * columns);
    }
    if (transform == PostTransform::kSoftmax) {
      return kernels::softmax_rows(scores, scores, rows, columns);
    }
  }
  switch (transform) {
    case PostTransform::kNone: break;
    case PostTransform::kLogistic:
      for (T& score : all) score = 1 / (1 + std::exp(-score));
      break;
    case PostTransform::kProbit:
      for (T& score : all) score = static_cast<T>(probit(score));
      break;
    case PostTransform::kSide:
      for (T& score : all) score = score > 0 ? 1 : -1;
      break;
    default:
      for (int64_t row = 0; row < rows; ++row) {
        softmax(all.subspan(row * columns, columns), transform == PostTransform::kSoftmaxZero);
      }
  }
}

template void apply_post_transform(PostTransform, float*, int64_t, int64_t);
template void apply_post_transform(PostTransform, double*, int64_t, int64_t);

}  // namespace sard::ops

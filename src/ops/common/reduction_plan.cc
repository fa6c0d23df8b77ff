#include "ops/common/reduction_plan.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "ops/common/arithmetic.h"

namespace sard::ops {
namespace {

using kernels::Fold;

constexpr int64_t kReductionStrip = 1024;

void fold_float_lines(Fold fold, const Lines& lines, const float* input, float* output,
                      Threads threads) {
  if (lines.inner == 1) {
    threads.for_range(lines.outer, rows_per_task(lines.length), [&](int64_t first, int64_t last) {
      kernels::fold_rows(fold, input + first * lines.length, output + first, last - first,
                         lines.length);
    });
    return;
  }
  lines.for_each_strip(threads, kReductionStrip,
                       [&](int64_t matrix, int64_t column, int64_t columns) {
                         kernels::fold_columns(fold, input + lines.offset(matrix, column),
                                               output + matrix * lines.inner + column, lines.length,
                                               columns, lines.inner);
                       });
}

template <class T, class Step>
void fold_plain_strip(const T* input, T* output, const Lines& lines, int64_t columns, T identity,
                      Step step) {
  if (lines.inner == 1) {
    *output = std::accumulate(input, input + lines.length, identity, step);
    return;
  }
  std::fill_n(output, columns, identity);
  for (int64_t row = 0; row < lines.length; ++row) {
    std::transform(output, output + columns, input + row * lines.inner, output, step);
  }
}

template <class T>
void fold_plain_lines(Fold fold, const Lines& lines, const T* input, T* output, Threads threads) {
  using Limits = std::numeric_limits<T>;
  constexpr T kTop = Limits::has_infinity ? Limits::infinity() : Limits::max();
  constexpr T kBottom = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  lines.for_each_strip(
      threads, kReductionStrip, [&](int64_t matrix, int64_t column, int64_t columns) {
        const auto apply = [&](T identity, auto step) {
          fold_plain_strip(input + lines.offset(matrix, column),
                           output + matrix * lines.inner + column, lines, columns, identity, step);
        };
        switch (fold) {
          case Fold::kSum: return apply(0, [](T sum, T x) { return wrapping_add(sum, x); });
          case Fold::kSumOfMagnitudes:
            return apply(0, [](T sum, T x) { return wrapping_add(sum, wrapping_abs(x)); });
          case Fold::kSumOfSquares:
            return apply(0, [](T sum, T x) { return wrapping_add(sum, wrapping_multiply(x, x)); });
          case Fold::kProduct:
            return apply(1, [](T product, T x) { return wrapping_multiply(product, x); });
          case Fold::kMinimum: return apply(kTop, [](T least, T x) { return smaller(least, x); });
          case Fold::kMaximum: return apply(kBottom, [](T most, T x) { return larger(most, x); });
          case Fold::kLogSumExp:
            if constexpr (std::is_integral_v<T>) {
              fail_unsupported_type(kDTypeOf<T>);
            } else {
              return apply(kBottom, log_add_exp);
            }
        }
      });
}

}  // namespace

void ReductionPlan::prepare(PrepareContext& context, DType type, const Shape& shape, AxisSet axes) {
  type_ = type;
  passes_ = {};
  results_ = {};
  Shape rest = shape;
  // Outer axes go first: folding them runs along whole rows of vectors.
  for (int axis = 0; axis < rest.rank() && product(rest) != 0; ++axis) {
    if (!axes[axis] || rest[axis] == 1) continue;
    int end = axis + 1;
    while (end < rest.rank() && (axes[end] || rest[end] == 1)) ++end;
    passes_.push_back(Lines::along(rest, axis, end));
    std::fill(rest.begin() + axis, rest.begin() + end, 1);
  }
  if (passes_.empty()) {
    // Each result comes from a single element, or from none.
    for (int axis = 0; axis < rest.rank(); ++axis) rest[axis] = axes[axis] ? 1 : rest[axis];
    passes_.push_back({1, product(shape) == 0 ? 0 : 1, product(rest)});
  }
  for (int pass = 0; pass + 1 < passes_.rank(); ++pass) {
    results_.push_back(context.reserve<std::byte>(
        checked_mul(passes_[pass].outer, passes_[pass].inner, element_size(type))));
  }
}

void ReductionPlan::run(RunContext& context, Fold fold, const void* input, void* output) const {
  for (int pass = 0; pass < passes_.rank(); ++pass) {
    void* result = pass < results_.rank() ? context.scratch(results_[pass]) : output;
    if (type_ == DType::kFloat32) {
      fold_float_lines(fold, passes_[pass], static_cast<const float*>(input),
                       static_cast<float*>(result), context.threads());
    } else {
      dispatch<int64_t, double, uint64_t>(type_, [&]<class T>() {
        fold_plain_lines(fold, passes_[pass], static_cast<const T*>(input), static_cast<T*>(result),
                         context.threads());
      });
    }
    if (fold == Fold::kSumOfMagnitudes || fold == Fold::kSumOfSquares) fold = Fold::kSum;
    input = result;
  }
}

}  // namespace sard::ops

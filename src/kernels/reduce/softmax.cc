#include "kernels/reduce/softmax.h"

#include <array>
#include <cmath>

#define SARD_KERNEL_FILE "kernels/reduce/softmax.cc"
#include "kernels/simd/simd.h"

#include "kernels/simd/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

// Divides exponentials by their total, giving 0 where the quotient would be denormal.
class ShareOfTotal {
 public:
  HWY_INLINE explicit ShareOfTotal(FloatVector total)
      : inverse_(hn::Div(splat(1), total)),
        least_(hn::Mul(total, splat(2 * std::numeric_limits<float>::min()))) {}

  HWY_INLINE FloatVector operator()(FloatVector x) const {
    return hn::Mul(hn::IfThenZeroElse(hn::Lt(x, least_), x), inverse_);
  }

 private:
  FloatVector inverse_;
  FloatVector least_;
};

// Stores exp(x - peak), and returns its sum.
HWY_INLINE float exponentiate_row(const float* input, float* output, int64_t count,
                                  FloatVector peak) {
  double total = 0;
  for (int64_t index = 0; index < count;) {
    const int64_t end = std::min(count, index + kSumBlock);
    FloatVector sum = splat(0);
    for (; index + 2 * kLanes <= end; index += 2 * kLanes) {
      const auto first = vector_exp_bounded(hn::Sub(hn::LoadU(kFloats, input + index), peak));
      const auto second =
          vector_exp_bounded(hn::Sub(hn::LoadU(kFloats, input + index + kLanes), peak));
      hn::StoreU(first, kFloats, output + index);
      hn::StoreU(second, kFloats, output + index + kLanes);
      sum = hn::Add(sum, hn::Add(first, second));
    }
    for (; index < end; index += kLanes) {
      const int64_t rest = std::min(kLanes, end - index);
      const auto value = vector_exp_bounded(
          keep_first(hn::Sub(load_up_to(input + index, rest), peak), rest, splat(-100)));
      store_up_to(value, output + index, rest);
      sum = hn::Add(sum, value);
    }
    total += sum_of_lanes(sum);
  }
  return static_cast<float>(total);
}

void softmax_rows(const float* input, float* output, int64_t rows, int64_t columns) {
  // Each step of a row waits for the one before it, so short rows take each step together.
  constexpr int64_t kMostRows = 8;
  const int64_t group = columns <= 512 ? kMostRows : 1;
  std::array<float, kMostRows> results;
  for (int64_t first = 0; first < rows; first += group) {
    const int64_t count = std::min(group, rows - first);
    const float* source = input + first * columns;
    float* target = output + first * columns;
    for (int64_t row = 0; row < count; ++row) {
      results[row] = hn::GetLane(largest_float(source + row * columns, columns));
    }
    for (int64_t row = 0; row < count; ++row) {
      results[row] = exponentiate_row(source + row * columns, target + row * columns, columns,
                                      splat(results[row]));
    }
    for (int64_t row = 0; row < count; ++row, target += columns) {
      map_floats(target, target, columns, ShareOfTotal(splat(results[row])));
    }
  }
}

// The logarithm of the total is taken as log1p of the total less one peak's share, since adding
// that 1 would round away the small shares that a confident prediction's result consists of.
HWY_INLINE FloatVector share_below_peak(FloatVector shifted) {
  return hn::IfThenZeroElse(hn::Eq(shifted, splat(0)), vector_exp_bounded(shifted));
}

HWY_INLINE FloatVector one_at_peak(FloatVector shifted) {
  return hn::IfThenElseZero(hn::Eq(shifted, splat(0)), splat(1));
}

HWY_INLINE FloatVector vector_log1p(FloatVector x) {
  const FloatVector sum = hn::Add(x, splat(1));
  const FloatVector lost = hn::Sub(x, hn::Sub(sum, splat(1)));
  return hn::Add(vector_log(sum), hn::Div(lost, sum));
}

void log_softmax_rows(const float* input, float* output, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row, input += columns, output += columns) {
    const FloatVector peak = largest_float(input, columns);
    const double below = sum_floats(
        input, columns, [=](FloatVector x) HWY_ATTR { return share_below_peak(hn::Sub(x, peak)); });
    const double peaks = sum_floats(
        input, columns, [=](FloatVector x) HWY_ATTR { return one_at_peak(hn::Sub(x, peak)); });
    const FloatVector log_total = vector_log1p(splat(static_cast<float>(below + (peaks - 1))));
    map_floats(input, output, columns,
               [=](FloatVector x) HWY_ATTR { return hn::Sub(hn::Sub(x, peak), log_total); });
  }
}

// At most this many columns are taken together, so that each pass reads whole cache lines.
inline constexpr int64_t kSoftmaxStrip = 128;

HWY_INLINE void add_to(float* sums, FloatVector x) {
  hn::Store(hn::Add(hn::Load(kFloats, sums), x), kFloats, sums);
}

void softmax_strip(const float* input, float* output, int64_t rows, int64_t columns, int64_t stride,
                   bool logarithm) {
  HWY_ALIGN float peaks[kSoftmaxStrip];
  HWY_ALIGN float totals[kSoftmaxStrip];
  HWY_ALIGN float further_peaks[kSoftmaxStrip];
  const auto each_vector = [&](int64_t row_count, auto body) HWY_ATTR {
    for (int64_t row = 0; row < row_count; ++row) {
      for (int64_t column = 0; column < columns; column += kLanes) {
        body(row * stride + column, column, columns - column);
      }
    }
  };
  each_vector(1, [&](int64_t, int64_t column, int64_t) HWY_ATTR {
    hn::Store(splat(-std::numeric_limits<float>::infinity()), kFloats, peaks + column);
    hn::Store(splat(0), kFloats, totals + column);
    hn::Store(splat(-1), kFloats, further_peaks + column);
  });
  each_vector(rows, [&](int64_t index, int64_t column, int64_t rest) HWY_ATTR {
    hn::Store(at_least(hn::Load(kFloats, peaks + column), load_up_to(input + index, rest)), kFloats,
              peaks + column);
  });
  each_vector(rows, [&](int64_t index, int64_t column, int64_t rest) HWY_ATTR {
    const FloatVector shifted =
        hn::Sub(load_up_to(input + index, rest), hn::Load(kFloats, peaks + column));
    const FloatVector value = logarithm ? share_below_peak(shifted) : vector_exp_bounded(shifted);
    add_to(totals + column, value);
    if (logarithm) add_to(further_peaks + column, one_at_peak(shifted));
    store_up_to(logarithm ? shifted : value, output + index, rest);
  });
  each_vector(logarithm ? 1 : 0, [&](int64_t, int64_t column, int64_t) HWY_ATTR {
    add_to(totals + column, hn::Load(kFloats, further_peaks + column));
    hn::Store(vector_log1p(hn::Load(kFloats, totals + column)), kFloats, totals + column);
  });
  each_vector(rows, [&](int64_t index, int64_t column, int64_t rest) HWY_ATTR {
    const FloatVector x = load_up_to(output + index, rest);
    const FloatVector total = hn::Load(kFloats, totals + column);
    store_up_to(logarithm ? hn::Sub(x, total) : ShareOfTotal(total)(x), output + index, rest);
  });
}

void softmax_strips(const float* input, float* output, int64_t rows, int64_t columns,
                    int64_t stride, bool logarithm) {
  for (int64_t first = 0; first < columns; first += kSoftmaxStrip) {
    softmax_strip(input + first, output + first, rows, std::min(kSoftmaxStrip, columns - first),
                  stride, logarithm);
  }
}

// Rows of a few classes would leave most lanes idle, so they are turned into columns.
inline constexpr int64_t kFewClasses = 7;

void softmax_short_rows(const float* input, float* output, int64_t rows, int64_t columns,
                        bool logarithm) {
  HWY_ALIGN float turned[kFewClasses * kSoftmaxStrip];
  for (int64_t first = 0; first < rows; first += kSoftmaxStrip) {
    const int64_t count = std::min(kSoftmaxStrip, rows - first);
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = 0; row < count; ++row) {
        turned[column * kSoftmaxStrip + row] = input[(first + row) * columns + column];
      }
    }
    softmax_strip(turned, turned, columns, count, kSoftmaxStrip, logarithm);
    for (int64_t column = 0; column < columns; ++column) {
      for (int64_t row = 0; row < count; ++row) {
        output[(first + row) * columns + column] = turned[column * kSoftmaxStrip + row];
      }
    }
  }
}

void softmax_any_rows(const float* input, float* output, int64_t rows, int64_t columns,
                      bool logarithm) {
  if (columns <= kFewClasses) return softmax_short_rows(input, output, rows, columns, logarithm);
  (logarithm ? log_softmax_rows : softmax_rows)(input, output, rows, columns);
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void softmax_rows(const float* input, float* output, int64_t rows, int64_t columns) {
  SARD_DISPATCH(softmax_any_rows)(input, output, rows, columns, false);
}

void log_softmax_rows(const float* input, float* output, int64_t rows, int64_t columns) {
  SARD_DISPATCH(softmax_any_rows)(input, output, rows, columns, true);
}

void softmax_columns(const float* input, float* output, int64_t rows, int64_t columns,
                     int64_t stride) {
  SARD_DISPATCH(softmax_strips)(input, output, rows, columns, stride, false);
}

void log_softmax_columns(const float* input, float* output, int64_t rows, int64_t columns,
                         int64_t stride) {
  SARD_DISPATCH(softmax_strips)(input, output, rows, columns, stride, true);
}

}  // namespace sard::kernels
#endif

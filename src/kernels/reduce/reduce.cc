#include "kernels/reduce/reduce.h"

#include <cmath>

#define SARD_KERNEL_FILE "kernels/reduce/reduce.cc"
#include "kernels/simd/simd.h"

#include "kernels/simd/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

template <Fold kFold>
struct Folder {
  static constexpr bool kSums =
      kFold != Fold::kProduct && kFold != Fold::kMinimum && kFold != Fold::kMaximum;

  static HWY_INLINE FloatVector identity() {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    if constexpr (kFold == Fold::kMinimum) return splat(kInfinity);
    if constexpr (kFold == Fold::kMaximum) return splat(-kInfinity);
    return splat(kSums ? 0 : 1);
  }

  // Only the sum of exponentials has a use for `peak`.
  static HWY_INLINE FloatVector term(FloatVector x, [[maybe_unused]] FloatVector peak) {
    if constexpr (kFold == Fold::kSumOfMagnitudes) return hn::Abs(x);
    if constexpr (kFold == Fold::kSumOfSquares) return hn::Mul(x, x);
    if constexpr (kFold == Fold::kLogSumExp) return vector_exp_bounded(hn::Sub(x, peak));
    return x;
  }

  static HWY_INLINE FloatVector combine(FloatVector a, FloatVector b) {
    if constexpr (kFold == Fold::kMinimum) return vector_minimum(a, b);
    if constexpr (kFold == Fold::kMaximum) return vector_maximum(a, b);
    return kSums ? hn::Add(a, b) : hn::Mul(a, b);
  }
};

template <Fold kFold>
HWY_INLINE float fold_row(const float* input, int64_t count, float peak) {
  using Steps = Folder<kFold>;
  const auto term = [peaks = splat(peak)](FloatVector x) HWY_ATTR { return Steps::term(x, peaks); };
  if constexpr (Steps::kSums) {
    return static_cast<float>(sum_floats(input, count, term));
  } else {
    const FloatVector partial =
        fold_floats(input, count, Steps::identity(), term,
                    [](FloatVector a, FloatVector b) HWY_ATTR { return Steps::combine(a, b); });
    if constexpr (kFold == Fold::kProduct) {
      HWY_ALIGN float lanes[kLanes];
      hn::Store(partial, kFloats, lanes);
      float product = 1;
      for (const float lane : lanes) product *= lane;
      return product;
    } else {
      if (!hn::AllTrue(kFloats, hn::Eq(partial, partial)))
        return std::numeric_limits<float>::quiet_NaN();
      return hn::GetLane(kFold == Fold::kMinimum ? hn::MinOfLanes(kFloats, partial)
                                                 : hn::MaxOfLanes(kFloats, partial));
    }
  }
}

template <Fold kFold>
void fold_each_row(const float* input, float* output, int64_t rows, int64_t columns) {
  if constexpr (kFold == Fold::kLogSumExp) {
    fold_each_row<Fold::kMaximum>(input, output, rows, columns);
    for (int64_t row = 0; row < rows; ++row) {
      if (!std::isfinite(output[row])) continue;
      output[row] += std::log(fold_row<kFold>(input + row * columns, columns, output[row]));
    }
  } else {
    for (int64_t row = 0; row < rows; ++row)
      output[row] = fold_row<kFold>(input + row * columns, columns, 0);
  }
}

// Columns whose partial results are kept at hand together.
inline constexpr int64_t kFoldStrip = 1024;

// Combines the terms of some rows into `partial`. Four rows at a time share each of its updates.
template <Fold kFold>
HWY_INLINE void fold_into(float* partial, const float* peaks, const float* input, int64_t rows,
                          int64_t columns, int64_t stride) {
  using Steps = Folder<kFold>;
  const auto term = [&](int64_t row, int64_t column, int64_t rest) HWY_ATTR {
    return Steps::term(load_up_to(input + row * stride + column, rest),
                       kFold == Fold::kLogSumExp ? hn::Load(kFloats, peaks + column) : splat(0));
  };
  const auto update = [&](int64_t column, FloatVector x) HWY_ATTR {
    hn::Store(Steps::combine(hn::Load(kFloats, partial + column), x), kFloats, partial + column);
  };
  int64_t row = 0;
  for (; row + 4 <= rows; row += 4) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      const int64_t rest = columns - column;
      update(column, Steps::combine(
                         Steps::combine(term(row, column, rest), term(row + 1, column, rest)),
                         Steps::combine(term(row + 2, column, rest), term(row + 3, column, rest))));
    }
  }
  for (; row < rows; ++row) {
    for (int64_t column = 0; column < columns; column += kLanes)
      update(column, term(row, column, columns - column));
  }
}

template <Fold kFold>
void fold_strip(const float* input, float* output, int64_t rows, int64_t columns, int64_t stride) {
  using Steps = Folder<kFold>;
  HWY_ALIGN float peaks[kFoldStrip];
  HWY_ALIGN float totals[kFoldStrip];
  HWY_ALIGN float partial[kFoldStrip];
  for (int64_t column = 0; column < columns; column += kLanes) {
    hn::Store(Steps::identity(), kFloats, totals + column);
    hn::Store(Steps::identity(), kFloats, partial + column);
    if constexpr (kFold == Fold::kLogSumExp) hn::Store(splat(0), kFloats, peaks + column);
  }
  if constexpr (kFold == Fold::kLogSumExp)
    fold_strip<Fold::kMaximum>(input, peaks, rows, columns, stride);
  // Adding up blocks of rows apart keeps the rounding errors of a long sum small.
  constexpr int64_t kBlockRows = 1024;
  for (int64_t row = 0; row < rows; row += kBlockRows) {
    fold_into<kFold>(partial, peaks, input + row * stride, std::min(kBlockRows, rows - row),
                     columns, stride);
    for (int64_t column = 0; column < columns; column += kLanes) {
      hn::Store(
          Steps::combine(hn::Load(kFloats, totals + column), hn::Load(kFloats, partial + column)),
          kFloats, totals + column);
      hn::Store(Steps::identity(), kFloats, partial + column);
    }
  }
  for (int64_t column = 0; column < columns; column += kLanes) {
    FloatVector total = hn::Load(kFloats, totals + column);
    if constexpr (kFold == Fold::kLogSumExp) {
      const FloatVector peak = hn::Load(kFloats, peaks + column);
      const auto finite = hn::Lt(hn::Abs(peak), splat(std::numeric_limits<float>::infinity()));
      total = hn::IfThenElse(finite, hn::Add(peak, vector_log(total)), peak);
    }
    store_up_to(total, output + column, columns - column);
  }
}

template <class Visitor>
HWY_INLINE void visit_fold(Fold fold, Visitor visitor) {
  switch (fold) {
    case Fold::kSum: return visitor.template operator()<Fold::kSum>();
    case Fold::kSumOfMagnitudes: return visitor.template operator()<Fold::kSumOfMagnitudes>();
    case Fold::kSumOfSquares: return visitor.template operator()<Fold::kSumOfSquares>();
    case Fold::kProduct: return visitor.template operator()<Fold::kProduct>();
    case Fold::kMinimum: return visitor.template operator()<Fold::kMinimum>();
    case Fold::kMaximum: return visitor.template operator()<Fold::kMaximum>();
    case Fold::kLogSumExp: return visitor.template operator()<Fold::kLogSumExp>();
  }
}

void fold_rows(Fold fold, const float* input, float* output, int64_t rows, int64_t columns) {
  visit_fold(fold,
             [=]<Fold kFold>() HWY_ATTR { fold_each_row<kFold>(input, output, rows, columns); });
}

void fold_columns(Fold fold, const float* input, float* output, int64_t rows, int64_t columns,
                  int64_t stride) {
  for (int64_t first = 0; first < columns; first += kFoldStrip) {
    visit_fold(fold, [=]<Fold kFold>() HWY_ATTR {
      fold_strip<kFold>(input + first, output + first, rows, std::min(kFoldStrip, columns - first),
                        stride);
    });
  }
}

HWY_INLINE auto matches(FloatVector x, FloatVector sought) {
  const auto both_nan = hn::Not(hn::Or(hn::Eq(x, x), hn::Eq(sought, sought)));
  return hn::Or(hn::Eq(x, sought), both_nan);
}

void find_in_rows(const float* input, const float* sought, bool last, int64_t* places, int64_t rows,
                  int64_t columns) {
  for (int64_t row = 0; row < rows; ++row, input += columns) {
    const FloatVector value = splat(sought[row]);
    const auto found_at = [&](int64_t column) HWY_ATTR {
      return matches(hn::LoadU(kFloats, input + column), value);
    };
    const auto is_sought = [&](int64_t column) HWY_ATTR {
      return !hn::AllFalse(kFloats, matches(splat(input[column]), value));
    };
    int64_t first = 0;
    int64_t end = columns;
    if (last) {
      while (end > kLanes && hn::AllFalse(kFloats, found_at(end - kLanes))) end -= kLanes;
      while (end > 1 && !is_sought(end - 1)) --end;
      first = end - 1;
    } else if (columns >= kLanes) {
      while (first + kLanes < end && hn::AllFalse(kFloats, found_at(first))) first += kLanes;
      first = std::min(first, end - kLanes);
      first += std::max<int64_t>(0, hn::FindFirstTrue(kFloats, found_at(first)));
    } else {
      while (first + 1 < end && !is_sought(first)) ++first;
    }
    places[row] = first;
  }
}

void find_in_columns(const float* input, const float* sought, bool last, int64_t* places,
                     int64_t rows, int64_t columns, int64_t stride) {
  // Rows are counted in floats, a block at a time, and a later match replaces an earlier one.
  constexpr int64_t kBlockRows = 256;
  std::fill_n(places, columns, 0);
  for (int64_t begin = 0; begin < rows; begin += kBlockRows) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      const int64_t rest = columns - column;
      const FloatVector value = load_up_to(sought + column, rest);
      FloatVector found = splat(-1);
      FloatVector position = splat(0);
      for (int64_t step = begin; step < std::min(rows, begin + kBlockRows); ++step) {
        const float* source = input + (last ? step : rows - 1 - step) * stride + column;
        found = hn::IfThenElse(matches(load_up_to(source, rest), value), position, found);
        position = hn::Add(position, splat(1));
      }
      HWY_ALIGN float lanes[kLanes];
      hn::Store(found, kFloats, lanes);
      for (int64_t lane = 0; lane < std::min(rest, kLanes); ++lane) {
        const int64_t step = begin + static_cast<int64_t>(lanes[lane]);
        if (step >= begin) places[column + lane] = last ? step : rows - 1 - step;
      }
    }
  }
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void fold_rows(Fold fold, const float* input, float* output, int64_t rows, int64_t columns) {
  SARD_DISPATCH(fold_rows)(fold, input, output, rows, columns);
}

void fold_columns(Fold fold, const float* input, float* output, int64_t rows, int64_t columns,
                  int64_t stride) {
  SARD_DISPATCH(fold_columns)(fold, input, output, rows, columns, stride);
}

void find_in_rows(const float* input, const float* sought, bool last, int64_t* places, int64_t rows,
                  int64_t columns) {
  SARD_DISPATCH(find_in_rows)(input, sought, last, places, rows, columns);
}

void find_in_columns(const float* input, const float* sought, bool last, int64_t* places,
                     int64_t rows, int64_t columns, int64_t stride) {
  SARD_DISPATCH(find_in_columns)(input, sought, last, places, rows, columns, stride);
}

}  // namespace sard::kernels
#endif

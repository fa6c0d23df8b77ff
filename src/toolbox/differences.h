// Compares values as NumPy's allclose does.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "tensor/value.h"

namespace sard::toolbox {

// Floats agree if |actual - expected| <= absolute + relative * |expected|, or if both are NaN.
// All else must be equal.
struct Tolerance {
  double relative;
  double absolute;
  // Whether numbers of different types are compared, as for a copy of a model in another precision.
  bool across_types = false;
};

// Has "same", "largest_difference" and, unless the values agree, "difference", which says where.
nlohmann::ordered_json compare_values(const Value& actual, const Value& expected,
                                      Tolerance tolerance);

// The largest difference over the largest expected magnitude. Infinite where no number can say it.
double relative_error(const Value& actual, const Value& expected);

// The same by root mean squares, which one element's rounding sways less.
double typical_error(const Value& actual, const Value& expected);

bool is_all_nan(const Value& value);

}  // namespace sard::toolbox

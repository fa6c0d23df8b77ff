#pragma once

#include "ops/ml/predictor.h"

namespace sard::ops {

// Scores are dot products with the `columns` equal parts of `weights`. For sparse rows, the weights
// must be finite.
std::unique_ptr<Scorer> make_linear_scorer(const NodeInfo& node, const Floats& weights,
                                           int64_t columns);

// A block's dot products in double, added to totals[row * totals_stride].
void add_dot_products(const double* rows, int64_t row_stride, int64_t count, const float* weights,
                      int64_t depth, double* totals, int64_t totals_stride);

}  // namespace sard::ops

// Finds the largest or smallest elements of a row.
#pragma once

#include "ops/indexing/ordering.h"
#include "tensor/dtype.h"

namespace sard::ops {

// Equal elements come in the order of their indices, and NaN is the largest.
struct Selection {
  // The working memory that one row needs.
  int64_t entry_count() const;

  int64_t k = 0;  // between 1 and `length`
  int64_t length = 0;
  int64_t stride = 1;  // between neighbours, in the row and in the results
  bool largest = true;
};

// Either of `values` and `indices` may be null.
using RowSelector = void (*)(const Selection& selection, const void* row, KeyedIndex* entries,
                             void* values, int64_t* indices);

RowSelector row_selector(DType type);

}  // namespace sard::ops

#pragma once

#include <cstdint>

#include "base/threads.h"
#include "tensor/shape.h"

namespace sard::ops {

// A contiguous tensor seen as `outer` matrices of `length` rows and `inner` columns, where each
// column is one line along the axis of interest.
struct Lines {
  // Along axes [first, last), taken as one.
  static Lines along(const Shape& shape, int first, int last) {
    return {product(shape, 0, first), product(shape, first, last),
            product(shape, last, shape.rank())};
  }
  static Lines along(const Shape& shape, int64_t axis) {
    const int first = normalize_axis(axis, shape.rank());
    return along(shape, first, first + 1);
  }

  // Calls body(matrix, first_column, columns) for strips of at most `width` neighbouring lines.
  template <class Body>
  void for_each_strip(Threads threads, int64_t width, const Body& body) const {
    const int64_t strips = ceil_div(inner, width);
    threads.for_range(outer * strips, rows_per_task(length * std::min(width, inner)),
                      [&](int64_t first, int64_t last) {
                        for (int64_t task = first; task < last; ++task) {
                          const int64_t matrix = strips == 1 ? task : task / strips;
                          const int64_t column = (task - matrix * strips) * width;
                          body(matrix, column, std::min(width, inner - column));
                        }
                      });
  }

  int64_t offset(int64_t matrix, int64_t column) const { return matrix * length * inner + column; }

  int64_t outer = 0;
  int64_t length = 0;
  int64_t inner = 0;
};

}  // namespace sard::ops

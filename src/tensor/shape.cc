#include "tensor/shape.h"

// fmt::join moved here in fmt 11.
#include <fmt/ranges.h>

namespace sard {

void fail_rank_limit(int64_t rank) {
  fail(ErrorCode::kUnsupported, "a rank of {} is outside the limit of {} axes", rank, kMaxRank);
}

int64_t product(const Shape& shape, int first, int last) {
  // Zeros are left out of the check, so that any part of an accepted shape is safe to multiply.
  int64_t nonzero = 1;
  bool empty = false;
  for (int axis = first; axis < last; ++axis) {
    SARD_REQUIRE(shape[axis] >= 0, "shape {} has a negative dimension", shape);
    empty |= shape[axis] == 0;
    nonzero = checked_mul(nonzero, std::max<int64_t>(shape[axis], 1));
  }
  return empty ? 0 : nonzero;
}

Shape contiguous_strides(const Shape& shape) {
  Shape strides = shape;
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride = checked_mul(stride, shape[axis]);
  }
  return strides;
}

Shape broadcast_strides(const Shape& shape, int rank) {
  const Shape dense = contiguous_strides(shape);
  Shape strides = Shape::filled(rank, 0);
  for (int back = 1; back <= std::min(rank, shape.rank()); ++back) {
    if (shape[shape.rank() - back] != 1) strides[rank - back] = dense[shape.rank() - back];
  }
  return strides;
}

int normalize_axis(int64_t axis, int rank) {
  SARD_REQUIRE(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::string to_string(const Shape& shape) {
  return fmt::format("[{}]", fmt::join(shape.begin(), shape.end(), ", "));
}

}  // namespace sard

#include "ops/control/scan_slices.h"

#include "ops/common/strided_copy.h"

namespace sard::ops {

SliceReader::SliceReader(const Tensor& whole, int axis)
    : whole_(whole.bytes()),
      length_(whole.dim(axis)),
      rows_(product(whole.shape(), 0, axis)),
      row_length_(product(whole.shape(), axis + 1, whole.rank())) {
  Shape shape = whole.shape();
  shape.erase(axis);
  if (rows_ > 1 && whole.size() > 0) gathered_ = Tensor(whole.type(), shape);
  slice_ = Tensor::borrow(whole.type(), shape, gathered_.owns_data() ? gathered_.bytes() : whole_);
}

const Value& SliceReader::read(int64_t position) {
  Tensor& slice = slice_.tensor();
  if (slice.size() == 0) return slice_;
  const std::byte* first = whole_ + position * row_length_ * element_size(slice.type());
  if (gathered_.owns_data()) {
    copy_rows(slice.type(), first, length_ * row_length_, slice.bytes(), row_length_, rows_,
              row_length_);
  } else {
    slice.point_to(const_cast<std::byte*>(first));
  }
  return slice_;
}

void write_slice(const Tensor& slice, Tensor& whole, int axis, int64_t position) {
  if (slice.size() == 0) return;
  const int64_t row_length = axis == 0 ? slice.size() : product(slice.shape(), axis, slice.rank());
  std::byte* first = whole.bytes() + position * row_length * element_size(slice.type());
  if (row_length == slice.size()) {
    copy_elements(slice.type(), slice.bytes(), first, row_length);
  } else {
    copy_rows(slice.type(), slice.bytes(), row_length, first, whole.dim(axis) * row_length,
              slice.size() / row_length, row_length);
  }
}

}  // namespace sard::ops

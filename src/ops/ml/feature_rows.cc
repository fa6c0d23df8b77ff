#include "ops/ml/feature_rows.h"

#include "tensor/convert.h"

namespace sard::ops {

const void* FeatureRows::read(int64_t first, int64_t count) {
  if (is_sparse()) return spread(first, count);
  const DType type = dense_->type();
  const std::byte* rows = dense_->bytes() + (first_ + first) * width_ * element_size(type);
  if (type == read_type(type)) return rows;
  convert_elements(type, rows, read_type(type), room_, count * width_);
  return room_;
}

const float* FeatureRows::spread(int64_t first, int64_t count) {
  auto* rows = reinterpret_cast<float*>(room_);
  for (int64_t row = 0; row < spread_count_; ++row) {
    for (const SparseEntry entry : sparse_row(spread_first_ + row)) {
      rows[row * width_ + entry.column] = 0;
    }
  }
  if (count > cleared_rows_) {
    std::fill(rows + cleared_rows_ * width_, rows + count * width_, 0.0F);
    cleared_rows_ = count;
  }
  for (int64_t row = 0; row < count; ++row) {
    for (const SparseEntry entry : sparse_row(first + row)) {
      rows[row * width_ + entry.column] += entry.value;
    }
  }
  spread_first_ = first;
  spread_count_ = count;
  return rows;
}

}  // namespace sard::ops

// A block of a model's input rows, whether they are floats, other numbers or sparse.
#pragma once

#include "ops/ml/sparse_rows.h"

namespace sard::ops {

class FeatureRows {
 public:
  // The type in which rows of this input type are read: integers become doubles.
  static DType read_type(DType input) { return input == DType::kFloat32 ? input : DType::kFloat64; }

  // `room` must hold as many rows as are read at once, unless the input is of its read type.
  FeatureRows(const Tensor& input, int64_t width, int64_t first, int64_t count, std::byte* room)
      : dense_(&input), width_(width), first_(first), count_(count), room_(room) {}
  FeatureRows(SparseRows input, int64_t width, int64_t first, int64_t count, std::byte* room)
      : sparse_(input), width_(width), first_(first), count_(count), room_(room) {}

  int64_t count() const { return count_; }
  int64_t width() const { return width_; }

  bool is_sparse() const { return dense_ == nullptr; }
  std::span<const SparseEntry> sparse_row(int64_t row) const { return sparse_[first_ + row]; }

  // Contiguous rows of the read type, valid until the next call.
  const void* read(int64_t first, int64_t count);

 private:
  const float* spread(int64_t first, int64_t count);

  const Tensor* dense_ = nullptr;
  SparseRows sparse_;
  int64_t width_;
  int64_t first_;
  int64_t count_;
  std::byte* room_;
  // Rows of the room that are zero but for the entries of the rows that were last spread there.
  int64_t cleared_rows_ = 0;
  int64_t spread_first_ = 0;
  int64_t spread_count_ = 0;
};

}  // namespace sard::ops

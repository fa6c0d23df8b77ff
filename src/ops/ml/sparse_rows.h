// The form in which the sparse_features pass carries a matrix of floats that is mostly zero.
//
// It is two int64 tensors: `entries`, row after row, and `ends`, where each row's entries end. Only
// operators of the fused domain make them, so their readers trust them. In a row, at most one entry
// per column is not zero.
#pragma once

#include <span>

#include "ir/graph.h"
#include "tensor/tensor.h"

namespace sard::ops {

struct SparseEntry {
  int32_t column;
  float value;
};

static_assert(sizeof(SparseEntry) == sizeof(int64_t));

struct SparseRows {
  SparseRows() = default;
  SparseRows(const Tensor& entries_tensor, const Tensor& ends_tensor)
      : entries(entries_tensor.data<SparseEntry>()), ends(ends_tensor.data<int64_t>()) {}

  int64_t start(int64_t row) const { return row == 0 ? 0 : ends[row - 1]; }
  std::span<const SparseEntry> operator[](int64_t row) const {
    return {entries + start(row), entries + ends[row]};
  }

  const SparseEntry* entries = nullptr;
  const int64_t* ends = nullptr;
};

// Rows that are worth a task of their own.
inline constexpr int64_t kSparseRowGrain = 512;

}  // namespace sard::ops

// Finds the leaves of a small tree for a block of rows, one row to each byte of a vector.
//
// Leaves are numbered from the failing side. Each row holds the first leaf that it can still reach,
// and the tree's tests are visited in preorder: rows that hold a test's first leaf and pass it move
// to the first leaf of its passing side.
#pragma once

#include <cstdint>

namespace sard::kernels {

// A row passes if `(byte & mask) > threshold`, as signed bytes. Each field but the first holds its
// byte four times, since only wider broadcasts are plain loads.
struct SweepStep {
  uint32_t column;  // offset of the rows' bytes
  uint32_t threshold;
  uint32_t mask;
  uint32_t first_leaf;
  uint32_t passing_leaf;
};

// The rows in a block.
int64_t sweep_rows();

// Both `columns` and `leaves` are aligned like a Buffer.
using SweepFunction = void (*)(const SweepStep* step, const SweepStep* end, const int8_t* columns,
                               uint8_t* leaves);

SweepFunction sweep_function(bool uses_masks);

}  // namespace sard::kernels

// The one driver behind the operators that only rearrange elements.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "registry/operator.h"

namespace sard::ops {

// Copies `rows` runs of `length` elements. Strides count elements.
void copy_rows(DType type, const void* from, int64_t from_stride, void* to, int64_t to_stride,
               int64_t rows, int64_t length, Threads threads = {});

// A copy between two strided views that do not overlap, planned once for many runs.
class StridedCopy {
 public:
  // Strides count elements. Those of the source may be zero or negative.
  struct Axis {
    int64_t size;
    int64_t from_stride;
    int64_t to_stride;
  };
  static constexpr int kMaxAxes = 2 * kMaxRank;

  // The axes are listed outermost first, as the destination has them.
  void plan(DType type, std::span<const Axis> axes, int64_t from_offset = 0, int64_t to_offset = 0);
  // For a contiguous destination of shape `sizes`.
  void plan(DType type, std::span<const int64_t> sizes, std::span<const int64_t> from_strides,
            int64_t from_offset = 0);
  // For a contiguous source of this shape, whose axis `order[i]` is the destination's axis i.
  void plan_transpose(DType type, const Shape& shape, std::span<const int64_t> order);

  void run(const void* from, void* to, Threads threads) const;

  // The planned copy, for another device to do. Here, strides and offsets count bytes.
  std::vector<Axis> byte_axes() const;
  int64_t from_byte_offset() const { return from_offset_; }

  // The innermost work, with strides in bytes: major by minor runs of contiguous bytes.
  struct Tile {
    Axis major;
    Axis minor;
    int64_t run_bytes;
  };
  using TileCopier = void (*)(const std::byte* from, std::byte* to, Tile tile);

 private:
  void choose_tile(DType type);
  void copy_tiles(const std::byte* from, std::byte* to, int64_t first, int64_t last) const;

  // The loops around a tile. The last three step over the pieces of `whole_`.
  std::array<Axis, kMaxAxes + 3> loops_;
  int loop_count_ = 0;
  Tile whole_ = {};
  Tile piece_ = {};
  TileCopier copier_ = nullptr;
  int64_t tiles_ = 0;
  int64_t tiles_per_task_ = 1;
  int64_t from_offset_ = 0;
  int64_t to_offset_ = 0;
};

// Base of the operators whose `prepare` plans one StridedCopy, as its state, from input 0 to
// output 0.
class StridedCopyOperator : public Operator {
 public:
  void run(RunContext& context) const final;
};

}  // namespace sard::ops

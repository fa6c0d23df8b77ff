#include "ops/common/strided_copy.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "kernels/movement/transpose.h"

namespace sard::ops {
namespace {

using CopyTile = StridedCopy::Tile;

constexpr int64_t kCopyTaskBytes = 4 * kStreamingGrain;
constexpr int64_t kLongRunBytes = 256;  // from which a call to memcpy pays

template <class CopyRun>
void for_each_run(const std::byte* from, std::byte* to, const CopyTile& tile, CopyRun copy_run) {
  for (int64_t major = 0; major < tile.major.size; ++major) {
    const std::byte* source = from + major * tile.major.from_stride;
    std::byte* target = to + major * tile.major.to_stride;
#pragma GCC unroll 2
    for (int64_t minor = 0; minor < tile.minor.size; ++minor) {
      copy_run(source + minor * tile.minor.from_stride, target + minor * tile.minor.to_stride);
    }
  }
}

template <int kBytes>
void copy_fixed_runs(const std::byte* from, std::byte* to, CopyTile tile) {
  if (tile.minor.from_stride != 0 || tile.minor.to_stride != kBytes) {
    for_each_run(from, to, tile, [](const std::byte* source, std::byte* target) {
      std::memcpy(target, source, kBytes);
    });
    return;
  }
  using Word =
      std::conditional_t<kBytes == 1, uint8_t,
                         std::conditional_t<kBytes == 2, uint16_t,
                                            std::conditional_t<kBytes == 4, uint32_t, uint64_t>>>;
  for (int64_t major = 0; major < tile.major.size; ++major) {
    Word word = 0;
    std::memcpy(&word, from + major * tile.major.from_stride, kBytes);
    std::byte* target = to + major * tile.major.to_stride;
    for (int64_t minor = 0; minor < tile.minor.size; ++minor) {
      std::memcpy(target + minor * kBytes, &word, kBytes);
    }
  }
}

// For runs of at least one chunk. The last chunk overlaps the one before.
template <int kChunk>
void copy_chunked_runs(const std::byte* from, std::byte* to, CopyTile tile) {
  const int64_t last = tile.run_bytes - kChunk;
  for_each_run(from, to, tile, [last](const std::byte* source, std::byte* target) {
    for (int64_t at = 0; at < last; at += kChunk) std::memcpy(target + at, source + at, kChunk);
    std::memcpy(target + last, source + last, kChunk);
  });
}

void copy_long_runs(const std::byte* from, std::byte* to, CopyTile tile) {
  for_each_run(from, to, tile, [&](const std::byte* source, std::byte* target) {
    std::memcpy(target, source, tile.run_bytes);
  });
}

void copy_string_runs(const std::byte* from, std::byte* to, CopyTile tile) {
  const int64_t count = tile.run_bytes / element_size(DType::kString);
  for_each_run(from, to, tile, [count](const std::byte* source, std::byte* target) {
    copy_elements(DType::kString, source, target, count);
  });
}

// The source is contiguous along the major axis, and the destination along the minor one.
void copy_transposed(const std::byte* from, std::byte* to, CopyTile tile) {
  const int shift = std::countr_zero(static_cast<uint64_t>(tile.run_bytes));
  kernels::transpose_2d(from, tile.minor.from_stride >> shift, to, tile.major.to_stride >> shift,
                        tile.minor.size, tile.major.size, tile.run_bytes);
}

StridedCopy::TileCopier run_copier(DType type, int64_t bytes) {
  if (type == DType::kString) return copy_string_runs;
  if (bytes >= kLongRunBytes) return copy_long_runs;
  if (bytes >= 32) return copy_chunked_runs<32>;
  if (bytes >= 16) return copy_chunked_runs<16>;
  switch (bytes) {
    case 1: return copy_fixed_runs<1>;
    case 2: return copy_fixed_runs<2>;
    case 3: return copy_chunked_runs<2>;
    case 4: return copy_fixed_runs<4>;
    case 8: return copy_fixed_runs<8>;
    default: return bytes < 8 ? copy_chunked_runs<4> : copy_chunked_runs<8>;
  }
}

}  // namespace

void copy_rows(DType type, const void* from, int64_t from_stride, void* to, int64_t to_stride,
               int64_t rows, int64_t length, Threads threads) {
  if (rows == 0 || length == 0) return;
  const int64_t width = element_size(type);
  if (threads.count() == 1 || rows * length * width <= kCopyTaskBytes) {
    run_copier(type, length * width)(
        static_cast<const std::byte*>(from), static_cast<std::byte*>(to),
        {{1, 0, 0}, {rows, from_stride * width, to_stride * width}, length * width});
    return;
  }
  const StridedCopy::Axis axes[] = {{rows, from_stride, to_stride}, {length, 1, 1}};
  StridedCopy copy;
  copy.plan(type, axes);
  copy.run(from, to, threads);
}

void StridedCopy::plan(DType type, std::span<const Axis> axes, int64_t from_offset,
                       int64_t to_offset) {
  tiles_ = 0;
  if (std::ranges::any_of(axes, [](const Axis& axis) { return axis.size == 0; })) return;
  const int64_t width = element_size(type);
  from_offset_ = from_offset * width;
  to_offset_ = to_offset * width;
  loop_count_ = 0;
  for (const Axis& axis : axes) {
    if (axis.size == 1) continue;
    Axis merged = {axis.size, axis.from_stride * width, axis.to_stride * width};
    if (loop_count_ > 0 &&
        loops_[loop_count_ - 1].from_stride == merged.size * merged.from_stride &&
        loops_[loop_count_ - 1].to_stride == merged.size * merged.to_stride) {
      merged.size *= loops_[--loop_count_].size;
    }
    loops_[loop_count_++] = merged;
  }
  choose_tile(type);

  const auto step_over = [&](const Axis& axis, int64_t piece) {
    loops_[loop_count_++] = {axis.size == piece ? 1 : ceil_div(axis.size, piece),
                             axis.from_stride * piece, axis.to_stride * piece};
  };
  step_over(whole_.major, piece_.major.size);
  step_over(whole_.minor, piece_.minor.size);
  step_over({whole_.run_bytes, 1, 1}, piece_.run_bytes);
  tiles_ = 1;
  for (int loop = 0; loop < loop_count_; ++loop) tiles_ *= loops_[loop].size;
  tiles_per_task_ = kCopyTaskBytes / (piece_.major.size * piece_.minor.size * piece_.run_bytes);
}

std::vector<StridedCopy::Axis> StridedCopy::byte_axes() const {
  std::vector<Axis> axes(loops_.begin(), loops_.begin() + loop_count_ - 3);
  axes.insert(axes.end(), {whole_.major, whole_.minor, {whole_.run_bytes, 1, 1}});
  return axes;
}

// Takes the tile's axes out of the loops, and cuts a large tile into pieces of about one task.
void StridedCopy::choose_tile(DType type) {
  const auto take_innermost = [&] {
    return loop_count_ > 0 ? loops_[--loop_count_] : Axis{1, 0, 0};
  };
  const int64_t width = element_size(type);
  whole_.run_bytes = width;
  whole_.minor = take_innermost();
  if (whole_.minor.from_stride == width && whole_.minor.to_stride == width) {
    whole_.run_bytes *= whole_.minor.size;
    whole_.minor = take_innermost();
  }
  Axis* const loops_end = loops_.data() + loop_count_;
  Axis* const contiguous = std::find_if(
      loops_.data(), loops_end, [width](const Axis& axis) { return axis.from_stride == width; });
  const bool transposed = type != DType::kString && whole_.run_bytes == width &&
                          whole_.minor.to_stride == width && whole_.minor.from_stride > width &&
                          contiguous != loops_end;
  if (transposed) std::rotate(contiguous, contiguous + 1, loops_end);
  whole_.major = take_innermost();

  piece_ = whole_;
  if (whole_.major.size * whole_.minor.size * whole_.run_bytes > kCopyTaskBytes) {
    constexpr int64_t kTransposedSide = 128;
    piece_.run_bytes = std::min(whole_.run_bytes, kCopyTaskBytes / width * width);
    const int64_t runs = kCopyTaskBytes / piece_.run_bytes;
    const int64_t most =
        transposed ? round_up(runs / whole_.major.size + 1, kTransposedSide) : runs;
    piece_.minor.size = std::min(whole_.minor.size, most);
    piece_.major.size =
        std::min(whole_.major.size,
                 round_up(std::max<int64_t>(runs / piece_.minor.size, 1), transposed ? 32 : 1));
  }
  // The last piece of a run that was cut can have any length.
  const bool cut = piece_.run_bytes < whole_.run_bytes;
  copier_ = transposed ? copy_transposed : run_copier(type, cut ? kLongRunBytes : whole_.run_bytes);
}

void StridedCopy::plan(DType type, std::span<const int64_t> sizes,
                       std::span<const int64_t> from_strides, int64_t from_offset) {
  std::array<Axis, kMaxAxes> axes;
  int64_t to_stride = 1;
  for (size_t axis = sizes.size(); axis-- > 0;) {
    axes[axis] = {sizes[axis], from_strides[axis], to_stride};
    to_stride *= sizes[axis];
  }
  plan(type, std::span(axes).first(sizes.size()), from_offset);
}

void StridedCopy::plan_transpose(DType type, const Shape& shape, std::span<const int64_t> order) {
  const Shape strides = contiguous_strides(shape);
  Shape sizes = shape;
  Shape from_strides = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    sizes[axis] = shape[order[axis]];
    from_strides[axis] = strides[order[axis]];
  }
  plan(type, sizes, from_strides);
}

void StridedCopy::run(const void* from, void* to, Threads threads) const {
  if (tiles_ == 0) return;
  const std::byte* source = static_cast<const std::byte*>(from) + from_offset_;
  std::byte* target = static_cast<std::byte*>(to) + to_offset_;
  if (tiles_ == 1) {
    copier_(source, target, whole_);
    return;
  }
  threads.for_range(tiles_, tiles_per_task_,
                    [&](int64_t first, int64_t last) { copy_tiles(source, target, first, last); });
}

void StridedCopy::copy_tiles(const std::byte* from, std::byte* to, int64_t first,
                             int64_t last) const {
  std::array<int64_t, kMaxAxes + 3> position;
  int64_t from_at = 0;
  int64_t to_at = 0;
  int64_t rest = first;
  for (int loop = loop_count_ - 1; loop >= 0; --loop) {
    position[loop] = rest % loops_[loop].size;
    rest /= loops_[loop].size;
    from_at += position[loop] * loops_[loop].from_stride;
    to_at += position[loop] * loops_[loop].to_stride;
  }
  const auto extent = [&](int from_end, int64_t whole, int64_t piece) {
    return std::min(piece, whole - position[loop_count_ - from_end] * piece);
  };
  for (int64_t index = first; index < last; ++index) {
    Tile tile = piece_;
    tile.major.size = extent(3, whole_.major.size, piece_.major.size);
    tile.minor.size = extent(2, whole_.minor.size, piece_.minor.size);
    tile.run_bytes = extent(1, whole_.run_bytes, piece_.run_bytes);
    copier_(from + from_at, to + to_at, tile);
    for (int loop = loop_count_ - 1; loop >= 0; --loop) {
      const Axis& axis = loops_[loop];
      if (++position[loop] < axis.size) {
        from_at += axis.from_stride;
        to_at += axis.to_stride;
        break;
      }
      position[loop] = 0;
      from_at -= (axis.size - 1) * axis.from_stride;
      to_at -= (axis.size - 1) * axis.to_stride;
    }
  }
}

void StridedCopyOperator::run(RunContext& context) const {
  context.state<StridedCopy>().run(context.input(0).bytes(), context.output(0).bytes(),
                                   context.threads());
}

}  // namespace sard::ops

#include "kernels/transpose.h"

#include <algorithm>
#include <array>

#define SARD_KERNEL_FILE "kernels/transpose.cc"
#include "kernels/simd.h"

#include "kernels/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

template <class T>
struct Transposition {
  const T* from;
  int64_t from_stride;
  T* to;
  int64_t to_stride;
  int64_t rows;
  int64_t columns;
};

template <class T>
void transpose_plainly(const Transposition<T> job) {
  constexpr int64_t kBlock = 32;
  for (int64_t first_row = 0; first_row < job.rows; first_row += kBlock) {
    const int64_t last_row = std::min(job.rows, first_row + kBlock);
    for (int64_t column = 0; column < job.columns; ++column) {
      for (int64_t row = first_row; row < last_row; ++row) {
        job.to[column * job.to_stride + row] = job.from[row * job.from_stride + column];
      }
    }
  }
}

#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128

// Wider vectors gain nothing here: the work is bound by memory.
template <class T>
using ShuffleTag = hn::CappedTag<T, 32 / sizeof(T)>;

// Packed pixels of two or three channels become planes. The last vector overlaps the one before.
template <class T>
bool separate_channels(const Transposition<T> job) {
  constexpr ShuffleTag<T> kTag;
  constexpr int64_t kStep = hn::MaxLanes(kTag);
  if (job.columns < 2 || job.columns > 3 || job.from_stride != job.columns || job.rows < kStep) {
    return false;
  }
  for (int64_t next = 0; next < job.rows; next += kStep) {
    const int64_t row = std::min(next, job.rows - kStep);
    auto first = hn::Zero(kTag);
    auto second = first;
    auto third = first;
    if (job.columns == 2) {
      hn::LoadInterleaved2(kTag, job.from + row * 2, first, second);
    } else {
      hn::LoadInterleaved3(kTag, job.from + row * 3, first, second, third);
      hn::StoreU(third, kTag, job.to + 2 * job.to_stride + row);
    }
    hn::StoreU(first, kTag, job.to + row);
    hn::StoreU(second, kTag, job.to + job.to_stride + row);
  }
  return true;
}

// The reverse of separate_channels.
template <class T>
bool interleave_channels(const Transposition<T> job) {
  constexpr ShuffleTag<T> kTag;
  constexpr int64_t kStep = hn::MaxLanes(kTag);
  if (job.rows < 2 || job.rows > 3 || job.to_stride != job.rows || job.columns < kStep) {
    return false;
  }
  for (int64_t next = 0; next < job.columns; next += kStep) {
    const int64_t column = std::min(next, job.columns - kStep);
    const auto first = hn::LoadU(kTag, job.from + column);
    const auto second = hn::LoadU(kTag, job.from + job.from_stride + column);
    if (job.rows == 2) {
      hn::StoreInterleaved2(first, second, kTag, job.to + column * 2);
    } else {
      const auto third = hn::LoadU(kTag, job.from + 2 * job.from_stride + column);
      hn::StoreInterleaved3(first, second, third, kTag, job.to + column * 3);
    }
  }
  return true;
}

// Four elements of this row and, in a vector of eight lanes, four of the row that is four below.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_quads(Tag tag, const uint32_t* from, int64_t stride) {
  if constexpr (hn::MaxLanes(Tag()) == 4) {
    return hn::LoadU(tag, from);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, hn::LoadU(half, from + 4 * stride), hn::LoadU(half, from));
  }
}

// Transposes four columns of as many rows as a vector has lanes.
template <class Tag>
HWY_INLINE void transpose_tile(Tag tag, const uint32_t* from, int64_t from_stride, uint32_t* to,
                               int64_t to_stride) {
  const auto row0 = load_quads(tag, from, from_stride);
  const auto row1 = load_quads(tag, from + from_stride, from_stride);
  const auto row2 = load_quads(tag, from + 2 * from_stride, from_stride);
  const auto row3 = load_quads(tag, from + 3 * from_stride, from_stride);
  const auto even_left = hn::InterleaveLower(tag, row0, row2);
  const auto even_right = hn::InterleaveUpper(tag, row0, row2);
  const auto odd_left = hn::InterleaveLower(tag, row1, row3);
  const auto odd_right = hn::InterleaveUpper(tag, row1, row3);
  hn::StoreU(hn::InterleaveLower(tag, even_left, odd_left), tag, to);
  hn::StoreU(hn::InterleaveUpper(tag, even_left, odd_left), tag, to + to_stride);
  hn::StoreU(hn::InterleaveLower(tag, even_right, odd_right), tag, to + 2 * to_stride);
  hn::StoreU(hn::InterleaveUpper(tag, even_right, odd_right), tag, to + 3 * to_stride);
}

// The last tile of each row and column overlaps the one before.
template <class Tag>
bool transpose_tiles(Tag tag, const Transposition<uint32_t> job) {
  constexpr int64_t kTileRows = hn::MaxLanes(Tag());
  constexpr int64_t kBandRows = 64;
  if (job.rows < kTileRows || job.columns < 4) return false;
  for (int64_t band = 0; band < job.rows; band += kBandRows) {
    const int64_t band_end = std::min(job.rows, band + kBandRows);
    for (int64_t next_column = 0; next_column < job.columns; next_column += 4) {
      const int64_t column = std::min(next_column, job.columns - 4);
      for (int64_t next_row = band; next_row < band_end; next_row += kTileRows) {
        const int64_t row = std::min(next_row, job.rows - kTileRows);
        transpose_tile(tag, job.from + row * job.from_stride + column, job.from_stride,
                       job.to + column * job.to_stride + row, job.to_stride);
      }
    }
  }
  return true;
}

template <class T>
bool transpose_with_vectors(const Transposition<T>& job) {
  if constexpr (sizeof(T) == 4) {
    if (transpose_tiles(ShuffleTag<T>(), job) || transpose_tiles(hn::Full128<T>(), job)) {
      return true;
    }
  }
  if constexpr (sizeof(T) == 4 || sizeof(T) == 1) {
    return separate_channels(job) || interleave_channels(job);
  }
  return false;
}

#else

template <class T>
bool transpose_with_vectors(const Transposition<T>& /*job*/) {
  return false;
}

#endif

void transpose_2d(const void* from, int64_t from_stride, void* to, int64_t to_stride, int64_t rows,
                  int64_t columns, int64_t element_size) {
  const auto as = [&]<class T>(T /*element*/) {
    const Transposition<T> job = {
        static_cast<const T*>(from), from_stride, static_cast<T*>(to), to_stride, rows, columns};
    if (!transpose_with_vectors(job)) transpose_plainly(job);
  };
  switch (element_size) {
    case 1: return as(uint8_t{});
    case 2: return as(uint16_t{});
    case 4: return as(uint32_t{});
    case 8: return as(uint64_t{});
    default: return as(std::array<uint64_t, 2>{});
  }
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void transpose_2d(const void* from, int64_t from_stride, void* to, int64_t to_stride, int64_t rows,
                  int64_t columns, int64_t element_size) {
  SARD_DISPATCH(transpose_2d)(from, from_stride, to, to_stride, rows, columns, element_size);
}

}  // namespace sard::kernels
#endif

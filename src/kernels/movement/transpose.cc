#include "kernels/movement/transpose.h"

#include <algorithm>
#include <array>
#include <bit>

#define SARD_KERNEL_FILE "kernels/movement/transpose.cc"
#include "kernels/simd/simd.h"

#include "kernels/simd/floats-inl.h"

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

// The elements in 16 bytes, which is as far as a shuffle reaches.
template <class T>
inline constexpr int kSide = 16 / sizeof(T);

template <class T>
inline constexpr int kLine = 64 / sizeof(T);

// kSide elements of this row and, in a wider vector, of the row that is kSide below.
template <class Tag, class T>
HWY_INLINE hn::Vec<Tag> load_sides(Tag tag, const T* from, int64_t stride) {
  if constexpr (hn::MaxLanes(Tag()) == kSide<T>) {
    return hn::LoadU(tag, from);
  } else {
    const hn::Half<Tag> half;
    return hn::Combine(tag, hn::LoadU(half, from + kSide<T> * stride), hn::LoadU(half, from));
  }
}

// Transposes kSide columns of as many rows as a vector has lanes, by perfect shuffles.
template <class Tag, class T>
HWY_INLINE void transpose_tile(Tag tag, const T* from, int64_t from_stride, T* to,
                               int64_t to_stride) {
  constexpr int kCount = kSide<T>;
  constexpr int kRounds = std::countr_zero(unsigned{kCount});
  hn::Vec<Tag> stages[kRounds + 1][kCount];
#pragma GCC unroll 16
  for (int row = 0; row < kCount; ++row) {
    stages[0][row] = load_sides(tag, from + row * from_stride, from_stride);
  }
#pragma GCC unroll 4
  for (int round = 0; round < kRounds; ++round) {
#pragma GCC unroll 8
    for (int pair = 0; pair < kCount / 2; ++pair) {
      const auto upper = stages[round][pair];
      const auto lower = stages[round][pair + kCount / 2];
      stages[round + 1][2 * pair] = hn::InterleaveLower(tag, upper, lower);
      stages[round + 1][2 * pair + 1] = hn::InterleaveUpper(tag, upper, lower);
    }
  }
#pragma GCC unroll 16
  for (int column = 0; column < kCount; ++column) {
    hn::StoreU(stages[kRounds][column], tag, to + column * to_stride);
  }
}

// The last tile of each row and column overlaps the one before.
template <class Tag, class T>
bool transpose_tiles(Tag tag, const Transposition<T> job) {
  constexpr int64_t kTileRows = hn::MaxLanes(Tag());
  constexpr int64_t kBandRows = 128;
  if (job.rows < kTileRows || job.columns < kSide<T>) return false;
  // Distant lines evict each other, so the side that has them takes each one whole.
  const int64_t run = job.from_stride > job.to_stride ? kLine<T> : kSide<T>;
  for (int64_t band = 0; band < job.rows; band += kBandRows) {
    const int64_t band_end = std::min(job.rows, band + kBandRows);
    for (int64_t first = 0; first < job.columns; first += run) {
      const int64_t last = std::min(job.columns, first + run);
      for (int64_t next_row = band; next_row < band_end; next_row += kTileRows) {
        const int64_t row = std::min(next_row, job.rows - kTileRows);
        const T* from = job.from + row * job.from_stride;
        for (int64_t line = 0; run == kLine<T> && line < kTileRows; ++line)
          __builtin_prefetch(from + line * job.from_stride + first + 4 * run, 0, 2);
        for (int64_t next_column = first; next_column < last; next_column += kSide<T>) {
          const int64_t column = std::min(next_column, job.columns - kSide<T>);
          transpose_tile(tag, from + column, job.from_stride, job.to + column * job.to_stride + row,
                         job.to_stride);
        }
      }
    }
  }
  return true;
}

template <class T>
bool transpose_with_vectors(const Transposition<T>& job) {
  if constexpr (sizeof(T) <= 4) {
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

// Low-bit panels on one instruction set, and their products with rows of floats.
#if defined(SARD_KERNELS_GEMM_LOW_BIT_FLOATS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_GEMM_LOW_BIT_FLOATS_INL_H
#undef SARD_KERNELS_GEMM_LOW_BIT_FLOATS_INL_H
#else
#define SARD_KERNELS_GEMM_LOW_BIT_FLOATS_INL_H
#endif

#include <algorithm>
#include <array>

#include "kernels/gemm/low_bit_microkernel.h"
#include "kernels/simd/float_loops-inl.h"
#include "kernels/simd/unroll.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE::low_bit {

using WordVector = hn::Vec<hn::ScalableTag<uint32_t>>;
inline constexpr hn::ScalableTag<uint32_t> kWords;
inline constexpr hn::ScalableTag<int32_t> kSigned;

inline constexpr int kVectors = 4;
inline constexpr int64_t kWidth = kVectors * kLanes;
inline constexpr int64_t kRowBytes = kWidth * sizeof(uint32_t);
inline constexpr int64_t kSmallestBlock = 16;
inline constexpr int64_t kPrefetchBytes = 4096;

HWY_INLINE WordVector load_words(const std::byte* row, int vector) {
  return hn::LoadU(kWords, reinterpret_cast<const uint32_t*>(row) + vector * kLanes);
}

HWY_INLINE FloatVector to_floats(WordVector words) {
  return hn::ConvertTo(kFloats, hn::BitCast(kSigned, words));
}

// The weights are read once, from memory, and the processor's own prefetching stays too close.
template <int kCount = kVectors>
HWY_INLINE void prefetch_row(const std::byte* row) {
  SARD_UNROLL for (int64_t line = 0; line < kRowBytes * kCount / kVectors;
                   line += kBufferAlignment) {
    __builtin_prefetch(row + kPrefetchBytes + line);
  }
}

template <int kCount>
HWY_INLINE void load_parameters(const std::byte* row, ParameterFormat format, int first,
                                FloatVector (&vectors)[kCount]) {
  const auto load = [&]<class T>(T /*element*/) HWY_ATTR {
    SARD_UNROLL for (int vector = 0; vector < kCount; ++vector) {
      const auto elements = hn::LoadU(hn::Rebind<T, FloatTag>(),
                                      reinterpret_cast<const T*>(row) + (first + vector) * kLanes);
      if constexpr (std::is_same_v<T, float>) {
        vectors[vector] = elements;
      } else {
        vectors[vector] = hn::PromoteTo(kFloats, elements);
      }
    }
  };
  if (format == ParameterFormat::kBfloat16) return load(hwy::bfloat16_t());
  if (format == ParameterFormat::kFloat16) return load(hwy::float16_t());
  load(float());
}

template <int kCount>
HWY_INLINE void load_zero_points(const LowBitLayout& b, const std::byte* record, int first,
                                 FloatVector (&vectors)[kCount]) {
  if (b.zero_format != ParameterFormat::kAbsent)
    return load_parameters(record + b.zero_offset, b.zero_format, first, vectors);
  SARD_UNROLL for (int at = 0; at < kCount; ++at) {
    vectors[at] = hn::Set(kFloats, static_cast<float>(b.shape.middle_level()));
  }
}

// A vector from a row of `size` floats that is followed by zeros.
HWY_INLINE FloatVector load_padded(const float* x, int64_t at, int64_t size) {
  return at < size ? load_up_to(x + at, size - at) : hn::Zero(kFloats);
}

// totals += left * right
HWY_INLINE void add_product(float* totals, FloatVector left, FloatVector right) {
  hn::Store(hn::MulAdd(left, right, hn::Load(kFloats, totals)), kFloats, totals);
}

// A level is masked where it lies, and the input is divided by the power of two that this leaves in
// it. Only the topmost level is shifted, to keep it from the sign.
template <int kBits>
class FloatRows {
 public:
  static constexpr int kTallest = kVectorRegisters >= 32 ? 4 : 2;

  static int64_t row_bytes(const LowBitShape& shape) {
    return round_up(checked_mul(shape.padded_depth() + shape.blocks() + 1, sizeof(float)),
                    kBufferAlignment);
  }

  FloatRows(const LowBitLayout& b, const std::byte* rows)
      : b_(b),
        blocks_(b.shape.blocks()),
        stride_(row_bytes(b.shape) / int64_t{sizeof(float)}),
        rows_(reinterpret_cast<const float*>(rows)) {}

  // A row holds its scaled elements, then minus the sum of each block, and then 1 if it is uneven.
  void pack(const float* x, std::byte* row) const {
    auto* scaled = reinterpret_cast<float*>(row);
    const int64_t size = b_.shape.block_size;
    for (int64_t block = 0; block < blocks_; ++block) {
      FloatVector sum = hn::Zero(kFloats);
      for (int64_t at = block * size; at < (block + 1) * size; at += kLanes) {
        const FloatVector given = load_padded(x, at, b_.shape.depth);
        sum = hn::Sub(sum, given);
        hn::Store(hn::Mul(given, hn::LoadU(kFloats, kFactors.data() + at % kSmallestBlock)),
                  kFloats, scaled + at);
      }
      scaled[blocks_ * size + block] = hn::GetLane(hn::SumOfLanes(kFloats, sum));
    }
    scaled[blocks_ * (size + 1)] = is_dominated(x, b_.shape.depth) ? 1 : 0;
  }

  // Whether `multiply` would be too inexact for the row.
  bool is_uneven(int64_t row) const {
    return rows_[row * stride_ + blocks_ * (b_.shape.block_size + 1)] != 0;
  }

  // Adds the product of some rows and a panel to `totals`, whose rows are as wide as the panel.
  template <int kRows>
  void multiply(int64_t first_row, const std::byte* record, float* HWY_RESTRICT totals) const {
    const float* x = rows_ + first_row * stride_;
    const float* block_sums = x + blocks_ * b_.shape.block_size;
    for (int64_t block = 0; block < blocks_; ++block, record += b_.record_bytes) {
      FloatVector parameters[kVectors];
      FloatVector sums[kRows][kVectors];
      load_zero_points(b_, record, 0, parameters);
      SARD_UNROLL for (int row = 0; row < kRows; ++row) {
        const FloatVector sum = hn::Set(kFloats, block_sums[row * stride_ + block]);
        SARD_UNROLL for (int at = 0; at < kVectors; ++at) sums[row][at] = parameters[at] * sum;
      }
      const std::byte* end = record + b_.scale_offset;
      for (const std::byte* words = record; words < end; words += kRowBytes, x += kLevels) {
        prefetch_row(words);
        add_words(words, x, sums);
      }
      prefetch_row(end);
      load_parameters(end, b_.scale_format, 0, parameters);
      SARD_UNROLL for (int row = 0; row < kRows; ++row) {
        SARD_UNROLL for (int at = 0; at < kVectors; ++at) {
          add_product(totals + row * kWidth + at * kLanes, sums[row][at], parameters[at]);
        }
      }
    }
  }

 private:
  static constexpr int kLevels = 32 / kBits;
  static constexpr std::array<float, kSmallestBlock> kFactors = [] {
    std::array<float, kSmallestBlock> factors = {};
    for (int at = 0; at < kSmallestBlock; ++at) {
      const int shift = at % kLevels == kLevels - 1 ? 0 : level_shift(at % kLevels, kBits);
      factors[at] = 1 / static_cast<float>(1U << shift);
    }
    return factors;
  }();

  // The zero points are taken off whole sums, so the error follows the largest element even where
  // its weight is zero. That does no harm if many others come near it.
  static bool is_dominated(const float* x, int64_t size) {
    const FloatVector largest = hn::MaxOfLanes(
        kFloats,
        fold_floats(
            x, size, splat(0), [](FloatVector value) HWY_ATTR { return hn::Abs(value); },
            [](FloatVector best, FloatVector value) HWY_ATTR { return at_least(best, value); }));
    if (hn::GetLane(largest) == 0) return false;
    // Outside these, the scaled elements could underflow, or the sums overflow.
    if (hn::GetLane(largest) < 1e-25F || hn::GetLane(largest) > 1e30F) return true;
    const FloatVector near = hn::Mul(largest, splat(1.0F / 256));
    size_t count = 0;
    for (int64_t at = 0; at < size && count < 32; at += kLanes)
      count += hn::CountTrue(kFloats, hn::Ge(hn::Abs(load_up_to(x + at, size - at)), near));
    return count < 32;
  }

  template <int kRows>
  HWY_INLINE void add_words(const std::byte* row_of_words, const float* x,
                            FloatVector (&sums)[kRows][kVectors]) const {
    WordVector words[kVectors];
    SARD_UNROLL for (int at = 0; at < kVectors; ++at) words[at] = load_words(row_of_words, at);
    SARD_UNROLL for (int level = 0; level < kLevels; ++level) {
      const WordVector mask = hn::Set(kWords, ((1U << kBits) - 1) << level_shift(level, kBits));
      FloatVector factors[kRows];
      SARD_UNROLL for (int row = 0; row < kRows; ++row) {
        factors[row] = hn::Set(kFloats, x[row * stride_ + level]);
      }
      SARD_UNROLL for (int at = 0; at < kVectors; ++at) {
        const FloatVector levels =
            to_floats(level == kLevels - 1 ? hn::ShiftRight<32 - kBits>(words[at])
                                           : hn::And(words[at], mask));
        SARD_UNROLL for (int row = 0; row < kRows; ++row) {
          // Through a copy, or GCC would keep the whole array in memory.
          FloatVector sum = sums[row][at];
          accumulate(sum, levels, factors[row]);
          sums[row][at] = sum;
        }
      }
    }
  }

  const LowBitLayout& b_;
  int64_t blocks_;
  int64_t stride_;
  const float* rows_;
};

// Writes rows [begin, end) of a panel as floats. Vector `at` of a row goes to targets[at], and the
// next row lies `stride` floats further.
template <int kBits>
void dequantize_panel(const LowBitLayout& b, const std::byte* panel, int64_t begin, int64_t end,
                      const std::array<float*, kVectors>& targets, int64_t stride) {
  constexpr int kLevels = 32 / kBits;
  const int64_t size = b.shape.block_size;
  const WordVector mask = hn::Set(kWords, (1U << kBits) - 1);
  for (int64_t row = begin; row < end;) {
    const std::byte* record = panel + row / size * b.record_bytes;
    FloatVector scales[kVectors];
    FloatVector zeros[kVectors];
    load_parameters(record + b.scale_offset, b.scale_format, 0, scales);
    load_zero_points(b, record, 0, zeros);
    const int64_t block_end = std::min(end, row / size * size + size);
    for (const std::byte* words = record + row % size / kLevels * kRowBytes; row < block_end;
         row += kLevels, words += kRowBytes) {
      prefetch_row(words);
      SARD_UNROLL for (int level = 0; level < kLevels; ++level) {
        if (row + level >= end) break;
        SARD_UNROLL for (int at = 0; at < kVectors; ++at) {
          const WordVector word = load_words(words, at);
          const FloatVector levels =
              to_floats(hn::And(hn::ShiftRightSame(word, level_shift(level, kBits)), mask));
          hn::Store(hn::Mul(hn::Sub(levels, zeros[at]), scales[at]), kFloats,
                    targets[at] + (row + level - begin) * stride);
        }
      }
    }
  }
}

}  // namespace sard::kernels::HWY_NAMESPACE::low_bit
HWY_AFTER_NAMESPACE();

#endif

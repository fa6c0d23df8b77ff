// Products of low-bit panels with rows that are rounded to 8 bits.
#if defined(SARD_KERNELS_GEMM_LOW_BIT_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_GEMM_LOW_BIT_BYTES_INL_H
#undef SARD_KERNELS_GEMM_LOW_BIT_BYTES_INL_H
#else
#define SARD_KERNELS_GEMM_LOW_BIT_BYTES_INL_H
#endif

#include <cstring>

#include "kernels/gemm/byte_dot-inl.h"
#include "kernels/gemm/low_bit_floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE::low_bit {

template <int kBits, CpuFeatures kInstruction>
class ByteRows {
 public:
  static constexpr int kTallest = 4;

  static int64_t row_bytes(const LowBitShape& shape) {
    const int64_t depth = shape.padded_depth();
    return round_up(checked_add(depth, depth / run_length(shape) * int64_t{sizeof(Run)}),
                    kBufferAlignment);
  }

  ByteRows(const LowBitLayout& b, const std::byte* rows)
      : b_(b),
        depth_(b.shape.padded_depth()),
        run_length_(run_length(b.shape)),
        stride_(row_bytes(b.shape)),
        rows_(rows) {}

  // A row holds its bytes, and then its runs.
  void pack(const float* x, std::byte* row) const {
    auto* bytes = reinterpret_cast<int8_t*>(row);
    auto* run = reinterpret_cast<Run*>(bytes + depth_);
    const int64_t size = b_.shape.depth;
    const FloatVector middle = hn::Set(kFloats, static_cast<float>(b_.shape.middle_level()));
    for (int64_t first = 0; first < depth_; first += run_length_, ++run) {
      FloatVector largest = hn::Set(kFloats, kSmallestRange);
      for (int64_t at = first; at < first + run_length_; at += kLanes)
        largest = hn::Max(largest, hn::Abs(load_padded(x, at, size)));
      const float range = hn::GetLane(hn::MaxOfLanes(kFloats, largest));
      const FloatVector factor = hn::Set(kFloats, kLargestByte / range);
      FloatVector sum = hn::Zero(kFloats);
      for (int64_t at = first; at < first + run_length_; at += kLanes) {
        const FloatVector rounded = hn::Round(hn::Mul(load_padded(x, at, size), factor));
        sum = hn::Sub(sum, rounded);
        constexpr hn::Rebind<int8_t, FloatTag> kBytes;
        hn::StoreU(hn::DemoteTo(kBytes, hn::NearestInt(rounded)), kBytes, bytes + at);
      }
      sum = hn::SumOfLanes(kFloats, sum);
      // The sum carries a NaN among the elements into the scale.
      *run = {range / kLargestByte + 0 * hn::GetLane(sum), hn::GetLane(sum),
              hn::GetLane(hn::NearestInt(hn::Mul(sum, middle)))};
      if (kSumsWords) run->start = static_cast<int32_t>((run->start / 2 & 0xFFFF) * 0x10001U);
    }
  }

  // Adds the product of some rows and a panel to `totals`, whose rows are as wide as the panel.
  template <int kRows>
  void multiply(int64_t first_row, const std::byte* panel, float* totals) const {
    const std::byte* x = rows_ + first_row * stride_;
    constexpr int kCount = kVectorRegisters >= 32 || kRows == 1 ? kVectors : kVectors / 2;
    const auto function = b_.zero_format == ParameterFormat::kAbsent
                              ? &ByteRows::multiply_vectors<kRows, kCount, false>
                              : &ByteRows::multiply_vectors<kRows, kCount, true>;
    for (int first = 0; first < kVectors; first += kCount)
      (this->*function)(x, panel, first, totals + first * kLanes);
  }

 private:
  // On x86 without VNNI, products add up in 16 bits, which hold 16 of them for levels below 16.
  static constexpr bool kSumsWords = kInstruction == kByteMultiplyAdd && SARD_X86_VECTORS;
  // Where levels must be signed, those of 8 bits have the middle one taken off beforehand.
  static constexpr bool kIsCentered = kInstruction == kSignedByteDot && kBits == 8;
  static constexpr int64_t kLongestRun = kSumsWords ? 32 : 256;
  static constexpr float kLargestByte = 127;
  static constexpr float kSmallestRange = 1e-35F;  // whose factor is still finite

  // Elements that share a scale: a block, or a part of a long one.
  struct Run {
    float scale;
    float negated_sum;
    int32_t start;  // what the middle level adds to the products, negated; or its two halves
  };

  static int64_t run_length(const LowBitShape& shape) {
    return std::min<int64_t>(shape.block_size, kLongestRun);
  }

  static HWY_INLINE WordVector add_products(WordVector sum, WordVector levels, uint32_t quad) {
    if constexpr (!kSumsWords) {
      return add_quads<kInstruction>(sum, levels, quad);
    } else {
#if SARD_X86_VECTORS
      const WordVector bytes = hn::Set(kWords, quad);
      asm("vpmaddubsw %2, %1, %0" : "=v"(levels.raw) : "v"(levels.raw), "v"(bytes.raw));
      asm volatile("vpaddw %2, %1, %0" : "=v"(sum.raw) : "v"(sum.raw), "v"(levels.raw));
#endif
      return sum;
    }
  }

  static HWY_INLINE FloatVector finish(WordVector sum) {
    if constexpr (!kSumsWords) return to_floats(sum);
    return hn::ConvertTo(kFloats,
                         multiply_pairs(hn::BitCast(kInts, sum), hn::Set(kInts, kPairOfOnes)));
  }

  template <int kRows, int kCount>
  HWY_INLINE void add_words(const std::byte* words, const std::byte* x, int64_t stride,
                            WordVector (&sums)[kRows][kCount]) const {
    const WordVector mask = hn::Set(kWords, ((1U << kBits) - 1) * 0x01010101U);
    SARD_UNROLL for (int quad = 0; quad < 8 / kBits; ++quad) {
      WordVector levels[kCount];
      SARD_UNROLL for (int at = 0; at < kCount; ++at) {
        levels[at] = hn::And(hn::ShiftRightSame(load_words(words, at), quad * kBits), mask);
        if (kIsCentered) levels[at] = hn::Xor(levels[at], hn::Set(kWords, 0x80808080U));
      }
      SARD_UNROLL for (int row = 0; row < kRows; ++row) {
        uint32_t four = 0;
        std::memcpy(&four, x + row * stride + quad * sizeof(four), sizeof(four));
        SARD_UNROLL for (int at = 0; at < kCount; ++at) {
          sums[row][at] = add_products(sums[row][at], levels[at], four);
        }
      }
      // Loading the words again is cheaper than the registers that would keep them.
      asm volatile("" : "+r"(words));
    }
  }

#if HWY_TARGET == HWY_NEON
  // A whole run, 16 terms at a time. Two words of a column hold its quads 0 and 2 in their low
  // halves, and 1 and 3 in their high ones. Such levels are signed bytes too.
  template <int kRows, int kCount>
  HWY_INLINE void add_squares(const std::byte*& words, const std::byte*& x, const std::byte* end,
                              WordVector (&sums)[kRows][kCount]) const {
    const auto bytes_of = [&](int row) HWY_ATTR {
      return hn::LoadU(kWords, reinterpret_cast<const uint32_t*>(x + row * stride_));
    };
    const WordVector mask = hn::Set(kWords, 0x0F0F0F0FU);
    WordVector squares[kRows / 2][2 * kCount];
    SARD_UNROLL for (int pair = 0; pair < kRows / 2; ++pair) {
      SARD_UNROLL for (int at = 0; at < 2 * kCount; ++at) squares[pair][at] =
          line_of_squares(0, sums[2 * pair][0], sums[2 * pair + 1][0]);
    }
    for (; x < end; x += 16, words += 2 * kRowBytes) {
      prefetch_row<2 * kCount>(words);
      WordVector even[kRows / 2];
      WordVector odd[kRows / 2];
      SARD_UNROLL for (int pair = 0; pair < kRows / 2; ++pair) {
        even[pair] = hn::ConcatEven(kWords, bytes_of(2 * pair + 1), bytes_of(2 * pair));
        odd[pair] = hn::ConcatOdd(kWords, bytes_of(2 * pair + 1), bytes_of(2 * pair));
      }
      SARD_UNROLL for (int at = 0; at < 2 * kCount; ++at) {
        const WordVector first = load_words(words, at / 2);
        const WordVector second = load_words(words + kRowBytes, at / 2);
        const WordVector both = at % 2 == 0 ? hn::InterleaveLower(kWords, first, second)
                                            : hn::InterleaveUpper(kWords, first, second);
        const WordVector low = hn::And(both, mask);
        const WordVector high =
            hn::BitCast(kWords, hn::ShiftRight<4>(hn::BitCast(hn::Full128<uint8_t>(), both)));
        SARD_UNROLL for (int pair = 0; pair < kRows / 2; ++pair) {
          squares[pair][at] = add_two_by_two<Signs::kBoth>(
              add_two_by_two<Signs::kBoth>(squares[pair][at], even[pair], low), odd[pair], high);
        }
      }
    }
    SARD_UNROLL for (int row = 0; row < kRows; ++row) {
      SARD_UNROLL for (int at = 0; at < kCount; ++at) sums[row][at] =
          line_of_squares(row % 2, squares[row / 2][2 * at], squares[row / 2][2 * at + 1]);
    }
  }
#endif

  template <int kRows, int kCount, bool kShifted>
  HWY_INLINE void scale_sums(const std::byte* record, int first, const std::byte* runs,
                             int64_t stride, const WordVector (&sums)[kRows][kCount],
                             float* HWY_RESTRICT totals) const {
    FloatVector scales[kCount];
    FloatVector zeros[kCount];
    load_parameters(record + b_.scale_offset, b_.scale_format, first, scales);
    if constexpr (kShifted) {
      load_parameters(record + b_.zero_offset, b_.zero_format, first, zeros);
      SARD_UNROLL for (int at = 0; at < kCount; ++at) zeros[at] -=
          hn::Set(kFloats, 1 << (kBits - 1));
    }
    SARD_UNROLL for (int row = 0; row < kRows; ++row) {
      const Run run = *reinterpret_cast<const Run*>(runs + row * stride);
      SARD_UNROLL for (int at = 0; at < kCount; ++at) {
        FloatVector sum = finish(sums[row][at]);
        if constexpr (kShifted) sum = hn::MulAdd(zeros[at], hn::Set(kFloats, run.negated_sum), sum);
        add_product(totals + row * kWidth + at * kLanes, hn::Mul(sum, hn::Set(kFloats, run.scale)),
                    scales[at]);
      }
    }
  }

  // `kCount` vectors of columns, from `first` on. With `kShifted`, there are zero points.
  template <int kRows, int kCount, bool kShifted>
  HWY_NOINLINE HWY_FLATTEN void multiply_vectors(const std::byte* x, const std::byte* record,
                                                 int first, float* HWY_RESTRICT totals) const {
    const int64_t stride = stride_;
    constexpr int64_t kLevels = 32 / kBits;
    const std::byte* const end = x + depth_;
    const int64_t skipped = first * kLanes * int64_t{sizeof(uint32_t)};
    const std::byte* words = record + skipped;
    for (const std::byte* runs = end; x < end; runs += sizeof(Run)) {
      WordVector sums[kRows][kCount];
      SARD_UNROLL for (int row = 0; row < kRows; ++row) {
        const Run& run = *reinterpret_cast<const Run*>(runs + row * stride);
        SARD_UNROLL for (int at = 0; at < kCount; ++at) sums[row][at] =
            hn::Set(kWords, kIsCentered ? 0 : run.start);
      }
      const std::byte* const run_end = x + run_length_;
#if HWY_TARGET == HWY_NEON
      if constexpr (kInstruction == kByteMatrix && kBits == 4 && kRows % 2 == 0)
        add_squares(words, x, run_end, sums);
#endif
      const auto step = [&]() HWY_ATTR {
        prefetch_row<kCount>(words);
        add_words(words, x, stride, sums);
        x += kLevels;
        words += kRowBytes;
      };
      if (kSumsWords && run_length_ == kLongestRun) {
        SARD_UNROLL for (int64_t done = 0; done < kLongestRun; done += kLevels) step();
      } else {
        while (x < run_end) step();
      }
      prefetch_row<kCount>(words);
      scale_sums<kRows, kCount, kShifted>(record, first, runs, stride, sums, totals);
      if (words - skipped == record + b_.scale_offset)
        words = (record += b_.record_bytes) + skipped;
    }
  }

  const LowBitLayout& b_;
  int64_t depth_;
  int64_t run_length_;
  int64_t stride_;
  const std::byte* rows_;
};

}  // namespace sard::kernels::HWY_NAMESPACE::low_bit
HWY_AFTER_NAMESPACE();

#endif

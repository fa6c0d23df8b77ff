// Rounds the left side of a product.
#include <bit>
#include <cmath>

#include "kernels/gemm/rounded_gemm.h"

#define SARD_KERNEL_FILE "kernels/gemm/rounded_rows.cc"
#include "kernels/simd/simd.h"

#include "kernels/gemm/rounded_panel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

HWY_INLINE void store_fixed_point(FloatVector first, FloatVector second, FloatVector factor,
                                  int32_t* pairs) {
#if HWY_TARGET == HWY_AVX3
  const hn::Repartition<uint16_t, IntTag> halves;
  const auto low_halves = hn::ShiftLeft<1>(hn::Iota(halves, 0));
  _mm512_store_si512(pairs,
                     _mm512_permutex2var_epi16(round_product(first, factor).raw, low_halves.raw,
                                               round_product(second, factor).raw));
#elif HWY_TARGET == HWY_AVX2
  const __m256i packed = _mm256_packs_epi32(_mm256_cvtps_epi32(hn::Mul(first, factor).raw),
                                            _mm256_cvtps_epi32(hn::Mul(second, factor).raw));
  hn::Store(IntVector{_mm256_permute4x64_epi64(packed, 0xD8)}, kInts, pairs);
#else
  const hn::Rebind<int16_t, IntTag> shorts;
  auto* values = reinterpret_cast<int16_t*>(pairs);
  hn::StoreU(hn::DemoteTo(shorts, hn::NearestInt(hn::Mul(first, factor))), shorts, values);
  hn::StoreU(hn::DemoteTo(shorts, hn::NearestInt(hn::Mul(second, factor))), shorts,
             values + kLanes);
#endif
}

struct Block {
  const float* values;
  const float* factors;
  int64_t length;
  int32_t* pairs;
  int32_t* scale;

  // Calls visit(offset, first, second) for each two vectors, with zeros past the end.
  template <bool kBalances, class Visit>
  HWY_INLINE void for_each_two(const Visit& visit) const {
    const float* const from = values;
    const float* const by = factors;
    const int64_t end = length;
    const auto load = [=](int64_t at, int64_t available) HWY_ATTR {
      const FloatVector x = load_up_to(from + at, available);
      return kBalances ? hn::Mul(x, load_up_to(by + at, available)) : x;
    };
    int64_t at = 0;
    for (; at + 2 * kLanes <= end; at += 2 * kLanes)
      visit(at, load(at, kLanes), load(at + kLanes, kLanes));
    if (at < end)
      visit(at, load(at, end - at), load(at + kLanes, std::max<int64_t>(end - at - kLanes, 0)));
  }

  // For a block whose squares leave the range of floats.
  template <bool kBalances>
  HWY_NOINLINE double shifted_norm(float shift) const {
    FloatVector squares = splat(0);
    for_each_two<kBalances>([&](int64_t, FloatVector first, FloatVector second) HWY_ATTR {
      first = hn::Mul(first, splat(shift));
      second = hn::Mul(second, splat(shift));
      squares = hn::MulAdd(first, first, hn::MulAdd(second, second, squares));
    });
    return std::sqrt(double{sum_of_lanes(squares)}) / shift;
  }
};

// Blocks are taken a vector's worth at a time, and so share their square roots and divisions.
template <bool kBalances>
class FixedPointRounder {
 public:
  HWY_INLINE FixedPointRounder() {}  // An implicit one could not make NEON's vectors.

  HWY_INLINE void add(const Block& block) {
    FloatVector even = splat(0);
    FloatVector odd = splat(0);
    block.for_each_two<kBalances>([&](int64_t, FloatVector first, FloatVector second) HWY_ATTR {
      even = hn::MulAdd(first, first, even);
      odd = hn::MulAdd(second, second, odd);
    });
    squares_[count_] = hn::Add(even, odd);
    blocks_[count_] = block;
    if (++count_ == kLanes) flush();
  }

  HWY_INLINE void flush() {
    for (int64_t lane = count_; lane < kLanes; ++lane) squares_[lane] = splat(1);
    const FloatVector norm = hn::Sqrt(sums_of_lanes(squares_));
    HWY_ALIGN float factors[kLanes];
    HWY_ALIGN float scales[kLanes];
    hn::Store(hn::Div(splat(kRowNorm), norm), kFloats, factors);
    hn::Store(hn::Mul(norm, splat(1 / kRowNorm / kHeadroom)), kFloats, scales);
    const auto extreme = hn::Or(hn::Lt(norm, splat(1e-15F)), hn::Gt(norm, splat(1e19F)));
    if (!hn::AllFalse(kFloats, extreme)) measure_extremes(factors, scales);
    for (int64_t lane = 0; lane < count_; ++lane) {
      const FloatVector factor = splat(factors[lane]);
      blocks_[lane].template for_each_two<kBalances>(
          [factor, pairs = blocks_[lane].pairs](int64_t at, FloatVector first, FloatVector second)
              HWY_ATTR { store_fixed_point(first, second, factor, pairs + (at >> 1)); });
      *blocks_[lane].scale = std::bit_cast<int32_t>(scales[lane]);
    }
    count_ = 0;
  }

 private:
  HWY_NOINLINE void measure_extremes(float* factors, float* scales) const {
    for (int64_t lane = 0; lane < count_; ++lane) {
      const bool is_tiny = factors[lane] > kRowNorm / 1e-15F;
      if (!is_tiny && factors[lane] != 0) continue;
      const double norm =
          blocks_[lane].template shifted_norm<kBalances>(is_tiny ? 0x1p80F : 0x1p-80F);
      factors[lane] = norm < kLeastNorm ? 0 : static_cast<float>(kRowNorm / norm);
      scales[lane] = norm < kLeastNorm ? 0 : static_cast<float>(norm / kRowNorm / kHeadroom);
    }
  }

  FloatVector squares_[kLanes];
  Block blocks_[kLanes];
  int64_t count_ = 0;
};

HWY_INLINE void round_to_bfloat16(const Block& block) {
  block.for_each_two<false>([&](int64_t at, FloatVector first, FloatVector second) HWY_ATTR {
    hn::Store(to_bfloat16(first, second), kInts, block.pairs + (at >> 1));
  });
  *block.scale = std::bit_cast<int32_t>(1.0F);
}

}  // namespace

HWY_FLATTEN void round_rows(const RowFormat& format, const float* rows, int64_t stride,
                            int64_t count, const float* factors, int32_t* rounded) {
  const int64_t depth = format.depth;
  const int64_t block = format.block;
  const int64_t scales = format.scales();
  const int64_t size = format.size();
  const auto for_each_block = [&](const auto& visit) HWY_ATTR {
    for (; count > 0; --count, rows += stride, rounded += size) {
      int32_t* scale = rounded + scales;
      for (int64_t first = 0; first < depth; first += block, ++scale) {
        visit(Block{rows + first, factors != nullptr ? factors + first : nullptr,
                    std::min(block, depth - first), rounded + (first >> 1), scale});
      }
    }
  };
  const auto round_with = [&](auto&& rounder) HWY_ATTR {
    for_each_block([&](const Block& next) HWY_ATTR { rounder.add(next); });
    rounder.flush();
  };
  if (format.rounding == Rounding::kBfloat16) {
    for_each_block([](const Block& next) HWY_ATTR { round_to_bfloat16(next); });
  } else if (factors != nullptr) {
    FixedPointRounder<true> rounder;
    round_with(rounder);
  } else {
    FixedPointRounder<false> rounder;
    round_with(rounder);
  }
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void round_rows(const RowFormat& format, const float* rows, int64_t stride, int64_t count,
                const float* factors, int32_t* rounded) {
  SARD_DISPATCH(round_rows)(format, rows, stride, count, factors, rounded);
}

}  // namespace sard::kernels
#endif

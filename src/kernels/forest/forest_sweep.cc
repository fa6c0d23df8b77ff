#include "kernels/forest/forest_sweep.h"

#define SARD_KERNEL_FILE "kernels/forest/forest_sweep.cc"
#include "kernels/simd/simd.h"

#include "kernels/simd/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

using SweepTag = hn::ScalableTag<int8_t>;

constexpr int kSweepVectors = 4;
constexpr int64_t kSweepLanes = hn::MaxLanes(SweepTag());

HWY_INLINE hn::Vec<SweepTag> spread_bytes(uint32_t bytes) {
#if HWY_TARGET == HWY_SCALAR
  return hn::Set(SweepTag(), static_cast<int8_t>(bytes));
#else
  return hn::BitCast(SweepTag(), hn::Set(hn::ScalableTag<uint32_t>(), bytes));
#endif
}

template <bool kUsesMasks>
void sweep_tree(const SweepStep* step, const SweepStep* end, const int8_t* columns,
                uint8_t* leaves) {
  const SweepTag tag;
  hn::Vec<SweepTag> held[kSweepVectors];
#pragma GCC unroll 4
  for (auto& vector : held) vector = hn::Zero(tag);
  for (; step != end; ++step) {
    const int8_t* column = columns + step->column;
    const auto threshold = spread_bytes(step->threshold);
    const auto first_leaf = spread_bytes(step->first_leaf);
    const auto passing_leaf = spread_bytes(step->passing_leaf);
#pragma GCC unroll 4
    for (int part = 0; part < kSweepVectors; ++part) {
      auto bytes = hn::Load(tag, column + part * kSweepLanes);
      if constexpr (kUsesMasks) bytes = hn::And(bytes, spread_bytes(step->mask));
      const auto moves = hn::And(hn::Eq(held[part], first_leaf), hn::Gt(bytes, threshold));
      held[part] = hn::IfThenElse(moves, passing_leaf, held[part]);
    }
  }
#pragma GCC unroll 4
  for (int part = 0; part < kSweepVectors; ++part) {
    hn::Store(held[part], tag, reinterpret_cast<int8_t*>(leaves) + part * kSweepLanes);
  }
}

int64_t sweep_rows() { return kSweepVectors * kSweepLanes; }

SweepFunction sweep_function(bool uses_masks) {
  return uses_masks ? sweep_tree<true> : sweep_tree<false>;
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

int64_t sweep_rows() { return SARD_DISPATCH(sweep_rows)(); }

SweepFunction sweep_function(bool uses_masks) { return SARD_DISPATCH(sweep_function)(uses_masks); }

}  // namespace sard::kernels
#endif

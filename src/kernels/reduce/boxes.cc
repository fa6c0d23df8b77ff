#include "kernels/reduce/boxes.h"

#define SARD_KERNEL_FILE "kernels/reduce/boxes.cc"
#include "kernels/simd/simd.h"

#include "kernels/simd/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

bool overlaps_any(const Box& box, const BoxBlock* blocks, int64_t count, float threshold) {
  const FloatVector area = splat(box.area());
  for (const BoxBlock* block = blocks; block < blocks + count; ++block) {
    for (int64_t at = 0; at < BoxBlock::kBoxes; at += kLanes) {
      // Not Min and Max, whose answer to NaN differs between CPUs.
      const auto side = [&](int axis) HWY_ATTR {
        const FloatVector low = hn::LoadU(kFloats, &block->low[axis][at]);
        const FloatVector high = hn::LoadU(kFloats, &block->high[axis][at]);
        const FloatVector own_low = splat(box.low[axis]);
        const FloatVector own_high = splat(box.high[axis]);
        return hn::Sub(hn::IfThenElse(hn::Lt(high, own_high), high, own_high),
                       hn::IfThenElse(hn::Gt(low, own_low), low, own_low));
      };
      const FloatVector height = side(0);
      const FloatVector width = side(1);
      const auto meets = hn::And(hn::Gt(height, splat(0)), hn::Gt(width, splat(0)));
      const FloatVector shared = hn::IfThenElseZero(meets, hn::Mul(height, width));
      const FloatVector both = hn::Sub(hn::Add(area, hn::LoadU(kFloats, &block->area[at])), shared);
      if (!hn::AllFalse(kFloats, hn::And(meets, hn::Gt(hn::Div(shared, both), splat(threshold)))))
        return true;
    }
  }
  return false;
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

bool overlaps_any(const Box& box, const BoxBlock* blocks, int64_t count, float threshold) {
  return SARD_DISPATCH(overlaps_any)(box, blocks, count, threshold);
}

}  // namespace sard::kernels
#endif

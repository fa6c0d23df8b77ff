#include "kernels/simd/peak.h"

#include <algorithm>
#include <chrono>

#define SARD_KERNEL_FILE "kernels/simd/peak.cc"
#include "kernels/simd/simd.h"

#include "kernels/simd/floats-inl.h"
#include "kernels/simd/unroll.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

// Returns the operations that it did. `opaque` keeps the compiler from working them out.
double multiply_add(volatile float& opaque) {
  constexpr int kChains = kVectorRegisters * 3 / 4;
  constexpr int kSteps = 200'000;
  const FloatVector factor = hn::Set(kFloats, opaque);
  FloatVector chains[kChains];
  SARD_UNROLL
  for (FloatVector& chain : chains) chain = hn::Set(kFloats, opaque);
  for (int step = 0; step < kSteps; ++step) {
    SARD_UNROLL
    for (FloatVector& chain : chains) chain = hn::MulAdd(chain, factor, factor);
  }
  SARD_UNROLL
  for (const FloatVector& chain : chains) opaque = hn::GetLane(chain) / 2;
  return 2.0 * kSteps * kChains * kLanes;
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

double measure_peak() {
  using Clock = std::chrono::steady_clock;
  volatile float opaque = 0.5F;
  double best = 0;
  for (int round = 0; round < 50; ++round) {
    const Clock::time_point start = Clock::now();
    const double operations = SARD_DISPATCH(multiply_add)(opaque);
    best = std::max(best, operations / std::chrono::duration<double>(Clock::now() - start).count());
  }
  return best;
}

}  // namespace sard::kernels
#endif

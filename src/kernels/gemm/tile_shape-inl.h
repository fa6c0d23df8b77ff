// The register tile of matrix products on one instruction set.
#if defined(SARD_KERNELS_GEMM_TILE_SHAPE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_GEMM_TILE_SHAPE_INL_H
#undef SARD_KERNELS_GEMM_TILE_SHAPE_INL_H
#else
#define SARD_KERNELS_GEMM_TILE_SHAPE_INL_H
#endif

#include "kernels/simd/floats-inl.h"
#include "kernels/simd/unroll.h"

namespace sard::kernels::HWY_NAMESPACE {

// With 32 registers, 6 x 4 sums; with 16, 6 x 2. The rest hold a row of B and a value of A.
inline constexpr int kTileRows = 6;
inline constexpr int kTileVectors = kVectorRegisters >= 32 ? 4 : 2;
inline constexpr int64_t kPanelWidth = kTileVectors * kLanes;

// For one or two rows, these cores read weights fastest from two panels, and with no prefetches.
inline constexpr bool kStreamsUnaided = HWY_TARGET == HWY_AVX2;

}  // namespace sard::kernels::HWY_NAMESPACE

#endif

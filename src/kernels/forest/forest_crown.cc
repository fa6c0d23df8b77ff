#include "kernels/forest/forest_crown.h"

#include "kernels/forest/forest_keys.h"

#define SARD_KERNEL_FILE "kernels/forest/forest_crown.cc"
#include "kernels/simd/simd.h"

#include "kernels/simd/floats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

constexpr hn::CappedTag<uint32_t, kKeyGroup> kKeys;

template <int kTest>
HWY_INLINE hn::Vec<decltype(kKeys)> exit_below(const Crown& crown, const uint32_t* keys) {
  if constexpr (kTest >= Crown::kExits) {
    return hn::Set(kKeys, crown.exits[kTest - Crown::kExits]);
  } else {
    const Crown::Test& test = crown.tests[kTest];
    const auto key = hn::LoadU(kKeys, keys + size_t{test.column} * kKeyGroup);
    return hn::IfThenElse(
        hn::Gt(hn::And(key, hn::Set(kKeys, test.mask)), hn::Set(kKeys, test.threshold)),
        exit_below<2 * kTest + 1>(crown, keys), exit_below<2 * kTest>(crown, keys));
  }
}

HWY_FLATTEN void pass_crown(const Crown& crown, const uint32_t* keys, uint32_t* exits) {
  for (size_t row = 0; row < kKeyGroup; row += hn::Lanes(kKeys))
    hn::StoreU(exit_below<1>(crown, keys + row), kKeys, exits + row);
}

}  // namespace

CrownFunction find_crown_function() { return pass_crown; }

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

CrownFunction crown_function() { return SARD_DISPATCH(find_crown_function)(); }

}  // namespace sard::kernels
#endif

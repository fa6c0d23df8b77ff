#include "kernels/attention/padding.h"

#include <algorithm>
#include <cmath>

#define SARD_KERNEL_FILE "kernels/attention/padding.cc"
#include "kernels/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

// The compiler vectorizes these loops.
void mark_visible_keys(const float* mask, int64_t rows, int64_t keys, uint8_t* flags) {
  constexpr float kHidden = -1e30F;
  constexpr float kSeen = -1e20F;
  for (; rows > 0; --rows, mask += keys) {
    int32_t seen = 0;
    for (int64_t key = 0; key < keys; ++key) seen |= mask[key] > kSeen ? 1 : 0;
    for (int64_t key = 0; key < keys; ++key)
      flags[key] |= (mask[key] <= kHidden ? 0 : 1) | (1 - seen);
  }
}

bool is_tame(const float* values, int64_t count) {
  constexpr float kLargest = 1e6F;
  int32_t tame = 1;
  for (int64_t at = 0; at < count; ++at) tame &= std::abs(values[at]) <= kLargest ? 1 : 0;
  return tame != 0;
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

void mark_visible_keys(const float* mask, int64_t rows, int64_t keys, uint8_t* flags) {
  SARD_DISPATCH(mark_visible_keys)(mask, rows, keys, flags);
}

bool is_tame(const float* values, int64_t count) { return SARD_DISPATCH(is_tame)(values, count); }

}  // namespace sard::kernels
#endif

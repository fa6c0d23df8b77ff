// Tells AddressSanitizer of bounds within one allocation. Other builds have none of this.
#pragma once

#include <cstdint>

#if defined(__SANITIZE_ADDRESS__)
#define SARD_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define SARD_ADDRESS_SANITIZER
#endif
#endif

#ifdef SARD_ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#endif

namespace sard {

#ifdef SARD_ADDRESS_SANITIZER
inline constexpr bool kPoisonsMemory = true;

inline void set_poisoned(const void* data, int64_t bytes, bool poisoned) {
  (poisoned ? __asan_poison_memory_region : __asan_unpoison_memory_region)(data, bytes);
}
#else
inline constexpr bool kPoisonsMemory = false;

inline void set_poisoned(const void* /*data*/, int64_t /*bytes*/, bool /*poisoned*/) {}
#endif

}  // namespace sard

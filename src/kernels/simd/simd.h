// Compiles a kernel file once per instruction set, and picks among the results. The file reads:
//
//   #include "kernels/example.h"
//   #define SARD_KERNEL_FILE "kernels/example.cc"
//   #include "kernels/simd/simd.h"
//   HWY_BEFORE_NAMESPACE();
//   namespace sard::kernels::HWY_NAMESPACE { void example(...) { ... } }
//   HWY_AFTER_NAMESPACE();
//   #if HWY_ONCE
//   namespace sard::kernels { void example(...) { SARD_DISPATCH(example)(...); } }
//   #endif
//
// Other headers come before this one, except "-inl.h" files, which follow it. It has no include
// guard, since Highway includes the kernel file again for each target.

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE SARD_KERNEL_FILE
#include <hwy/foreach_target.h>
// This must follow foreach_target.h.
#include <hwy/highway.h>

#include "base/cpu.h"
#ifdef __wasm_relaxed_simd__
#include "kernels/simd/relaxed_wasm.h"
#endif

#ifndef SARD_DISPATCH

namespace sard::kernels {

// The candidates are x86's, in the order of Isa. Those that the build left out are null. The
// compiler's own baseline, which is always built, stands in for them, and serves other processors.
template <class Function, class... Candidates>
Function choose_kernel(Function baseline, Candidates... candidates) {
  const Function table[] = {candidates...};
  const auto index = static_cast<size_t>(active_isa());
  const Function chosen = index < sizeof...(candidates) ? table[index] : nullptr;
  return chosen != nullptr ? chosen : baseline;
}

}  // namespace sard::kernels

#define SARD_DISPATCH(name)                                                                  \
  ::sard::kernels::choose_kernel(&HWY_STATIC_DISPATCH(name), nullptr, HWY_CHOOSE_SSE4(name), \
                                 HWY_CHOOSE_AVX2(name), HWY_CHOOSE_AVX2(name),               \
                                 HWY_CHOOSE_AVX3(name))

#endif

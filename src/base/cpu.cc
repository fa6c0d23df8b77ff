#include "base/cpu.h"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "base/error.h"
#include "base/os/os.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace sard {
namespace {

Isa choose_isa() {
  const std::vector<Isa> supported = supported_isas();
  const char* wanted = std::getenv("SARD_ISA");
  if (wanted == nullptr || *wanted == '\0') return supported.back();
  std::string choices;
  for (const Isa isa : supported) {
    if (isa_name(isa) == wanted) return isa;
    choices += fmt::format("{}{}", choices.empty() ? "" : ", ", isa_name(isa));
  }
  fail(ErrorCode::kInvalidArgument, "SARD_ISA is '{}', but this CPU runs only: {}", wanted,
       choices);
}

Isa& chosen_isa() {
  static Isa isa = choose_isa();
  return isa;
}

}  // namespace

std::string_view isa_name(Isa isa) {
  switch (isa) {
    case Isa::kSse4: return "sse4";
    case Isa::kAvx2: return "avx2";
    case Isa::kAvxVnni: return "avxvnni";
    case Isa::kAvx512: return "avx512";
    case Isa::kNeon: return "neon";
    default: return "portable";
  }
}

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas = {Isa::kPortable};
#if defined(__x86_64__)
  // Each level lists what Highway lets the compiler use for it.
  if (!__builtin_cpu_supports("sse4.2")) return isas;
  isas.push_back(Isa::kSse4);
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2")) {
    return isas;
  }
  isas.push_back(Isa::kAvx2);
  // Clang 14 has no name for this feature.
  unsigned registers[4] = {};
  __get_cpuid_count(7, 1, &registers[0], &registers[1], &registers[2], &registers[3]);
  if ((registers[0] & bit_AVXVNNI) != 0) isas.push_back(Isa::kAvxVnni);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw")) {
    isas.push_back(Isa::kAvx512);
  }
#elif defined(__aarch64__)
  isas.push_back(Isa::kNeon);
#endif
  return isas;
}

Isa active_isa() { return chosen_isa(); }

CpuFeatures cpu_features() {
  const Isa isa = active_isa();
  CpuFeatures found = isa == Isa::kNeon ? kFloat16Conversion : 0;
#if defined(__x86_64__)
  if (isa >= Isa::kAvx2) found |= kFloat16Conversion | kByteMultiplyAdd;
  if (isa == Isa::kAvx2 || isa == Isa::kAvxVnni) found |= kWordDot;
  if (isa == Isa::kAvx512 && __builtin_cpu_supports("avx512vnni")) found |= kByteDot | kWordDot;
  if (isa == Isa::kAvx512 && __builtin_cpu_supports("avx512bf16")) found |= kBfloat16Dot;
#endif
  return found;
}

void set_active_isa_for_testing(Isa isa) { chosen_isa() = isa; }

const CacheSizes& cache_sizes() {
  static const CacheSizes sizes = {os::cache_bytes(1).value_or(32 << 10),
                                   os::cache_bytes(2).value_or(512 << 10)};
  return sizes;
}

int available_cores() {
  const int64_t cores = os::allowed_physical_cores();
  return static_cast<int>(std::min(cores, os::container_limits().cores.value_or(cores)));
}

}  // namespace sard

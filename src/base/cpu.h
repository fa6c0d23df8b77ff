// What the processor offers.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace sard {

enum class Isa {
  kPortable,
  kSse4,
  kAvx2,
  kAvxVnni,
  kAvx512,
  kNeon,
  kNeonDot,
  kNeonI8mm,
  kWasm,
  kWasmDot
};

std::string_view isa_name(Isa isa);

// The instruction sets that this CPU runs, lowest first.
std::vector<Isa> supported_isas();

// The highest supported set, or the lower one that SARD_ISA names. Throws if SARD_ISA is wrong.
Isa active_isa();

// Instructions that some microkernel needs. WebAssembly has those that its relaxed dot product
// turns out to be.
using CpuFeatures = uint32_t;
inline constexpr CpuFeatures kFloat16Conversion = 1U << 0;  // F16C, or NEON
// Unsigned by signed bytes: with sums of two that saturate in 16 bits, or with sums of four in 32.
inline constexpr CpuFeatures kByteMultiplyAdd = 1U << 1;  // AVX2's vpmaddubsw
inline constexpr CpuFeatures kByteDot = 1U << 2;          // AVX-VNNI, or AVX-512's
inline constexpr CpuFeatures kBfloat16Dot = 1U << 3;      // AVX-512 BF16
// 16-bit integers multiply faster than floats: AVX2, AVX-VNNI, or AVX-512 with VNNI.
inline constexpr CpuFeatures kWordDot = 1U << 4;
inline constexpr CpuFeatures kSignedByteDot = 1U << 5;  // Arm's dotprod
inline constexpr CpuFeatures kByteMatrix = 1U << 6;     // Arm's i8mm

// Those that the CPU has, as far as the active set reaches.
CpuFeatures cpu_features();
inline bool has_cpu_features(CpuFeatures features) {
  return (cpu_features() & features) == features;
}

// Weights that were packed for another set must not be used afterwards.
void set_active_isa_for_testing(Isa isa);

struct CacheSizes {
  int64_t level1;  // data bytes of one core
  int64_t level2;
};

const CacheSizes& cache_sizes();

// The physical cores that this process may run on. A core's second thread adds no arithmetic.
int available_cores();

}  // namespace sard

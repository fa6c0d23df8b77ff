#include "base/cpu.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>

#include "base/error.h"
#include "base/os/os.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__wasm_relaxed_simd__)
#include <wasm_simd128.h>
#endif

namespace sard {
namespace {

struct Level {
  Isa isa;
  CpuFeatures features = 0;
};

#if defined(__x86_64__)

struct Cpuid {
  explicit Cpuid(unsigned leaf, unsigned part = 0) {
    __get_cpuid_count(leaf, part, &a, &b, &c, &d);
  }
  unsigned a = 0, b = 0, c = 0, d = 0;
};

bool has_bits(unsigned word, unsigned bits) { return (word & bits) == bits; }

// Each level lists what Highway lets the compiler use for it.
void add_levels(std::vector<Level>& levels) {
  constexpr unsigned kSavesYmm = 0x06;
  constexpr unsigned kSavesZmm = 0xE6;
  const Cpuid basic(1);
  const Cpuid extended(7);
  const Cpuid further(7, 1);
  if (!has_bits(basic.c, bit_SSE4_2)) return;
  levels.push_back({Isa::kSse4});
  if (!has_bits(basic.c, bit_OSXSAVE | bit_FMA | bit_F16C)) return;
  unsigned saved = 0;  // the registers that the system keeps for each thread
  asm("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  if (!has_bits(saved, kSavesYmm) || !has_bits(extended.b, bit_AVX2 | bit_BMI2)) return;
  constexpr CpuFeatures kOfAvx2 = kFloat16Conversion | kByteMultiplyAdd;
  levels.push_back({Isa::kAvx2, kOfAvx2 | kWordDot});
  if (has_bits(further.a, bit_AVXVNNI))
    levels.push_back({Isa::kAvxVnni, kOfAvx2 | kWordDot | kByteDot});
  if (has_bits(saved, kSavesZmm) &&
      has_bits(extended.b, bit_AVX512F | bit_AVX512VL | bit_AVX512DQ | bit_AVX512BW)) {
    levels.push_back(
        {Isa::kAvx512, kOfAvx2 | (has_bits(extended.c, bit_AVX512VNNI) ? kByteDot | kWordDot : 0) |
                           (has_bits(further.a, bit_AVX512BF16) ? kBfloat16Dot : 0)});
  }
}

#elif defined(__aarch64__)

void add_levels(std::vector<Level>& levels) {
  const os::ArmExtensions has = os::arm_extensions();
  levels.push_back({Isa::kNeon, kFloat16Conversion});
  if (!has.dotprod) return;
  levels.push_back({Isa::kNeonDot, kFloat16Conversion | kSignedByteDot});
  if (has.i8mm)
    levels.push_back({Isa::kNeonI8mm, kFloat16Conversion | kSignedByteDot | kByteMatrix});
}

#elif defined(__wasm_relaxed_simd__)

// A runtime may read the second operand as signed or not, and may saturate the sums of two, but
// always does the same. The extreme bytes show which. An unsigned one is x86's, where words gain
// too.
void add_levels(std::vector<Level>& levels) {
  const auto dot = [](int8_t left, int8_t known_right) {
    const volatile int8_t right = known_right;  // or the compiler might answer
    return wasm_i32x4_extract_lane(
        wasm_i32x4_relaxed_dot_i8x16_i7x16_add(wasm_i8x16_splat(left), wasm_i8x16_splat(right),
                                               wasm_i32x4_splat(0)),
        0);
  };
  CpuFeatures found = dot(-128, -128) == 4 * 128 * 128 ? kSignedByteDot : 0;
  if (dot(-64, -1) == -4 * 64 * 255) found = kByteMultiplyAdd | kWordDot;
  if (dot(-128, -1) == -4 * 128 * 255 && dot(127, -1) == 4 * 127 * 255) found |= kByteDot;
  levels.push_back({Isa::kWasm});
  if (found != 0) levels.push_back({Isa::kWasmDot, found});
}

#elif defined(__wasm__)

void add_levels(std::vector<Level>& levels) { levels.push_back({Isa::kWasm}); }

#else

void add_levels(std::vector<Level>& /*levels*/) {}

#endif

// Never destroyed, since runs may be in flight at exit.
const std::vector<Level>& levels() {
  static const auto& found = *[] {
    auto* levels = new std::vector<Level>{{Isa::kPortable}};
    add_levels(*levels);
    return levels;
  }();
  return found;
}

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
  constexpr std::array kNames = {"portable", "sse4",    "avx2",     "avxvnni", "avx512",
                                 "neon",     "neondot", "neoni8mm", "wasm",    "wasmdot"};
  return kNames.at(static_cast<size_t>(isa));
}

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas;
  for (const Level& level : levels()) isas.push_back(level.isa);
  return isas;
}

Isa active_isa() { return chosen_isa(); }

CpuFeatures cpu_features() {
  return std::ranges::find(levels(), active_isa(), &Level::isa)->features;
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

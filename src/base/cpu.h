// What the processor offers.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace sard {

enum class Isa { kPortable, kSse4, kAvx2, kAvx512, kNeon };

std::string_view isa_name(Isa isa);

// The instruction sets that this CPU runs, lowest first.
std::vector<Isa> supported_isas();

// The highest supported set, or the lower one that SARD_ISA names. Throws if SARD_ISA is wrong.
Isa active_isa();

// Whether the active set is AVX-512 with its dot products of bytes (VNNI), or of bfloat16.
bool has_byte_dot();
bool has_bfloat16_dot();

// Weights that were packed for another set must not be used afterwards.
void set_active_isa_for_testing(Isa isa);

struct CacheSizes {
  int64_t level1;  // data bytes of one core
  int64_t level2;
};

const CacheSizes& cache_sizes();

// The cores that this process may run on.
int available_cores();

}  // namespace sard

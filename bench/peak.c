// The most arithmetic that a core can do: independent multiply-adds on its widest vectors.
#include <stdint.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

#if defined(__aarch64__)
#define CHAINS 24
#else
#define CHAINS 12
#endif

typedef float Vector __attribute__((vector_size(VECTOR_BYTES)));

static volatile float opaque = 0.5F;

// Returns the number of floating-point operations that it did.
int64_t multiply_add(int64_t steps) {
  const Vector zero = {0};
  const Vector factor = zero + opaque;
  const Vector term = zero + opaque;
  Vector chains[CHAINS];
#pragma GCC unroll 24
  for (int chain = 0; chain < CHAINS; ++chain) chains[chain] = zero + opaque;
  for (int64_t step = 0; step < steps; ++step) {
#pragma GCC unroll 24
    for (int chain = 0; chain < CHAINS; ++chain) chains[chain] = chains[chain] * factor + term;
  }
  Vector sum = zero;
#pragma GCC unroll 24
  for (int chain = 0; chain < CHAINS; ++chain) sum += chains[chain];
  for (int lane = 0; lane < VECTOR_BYTES / 4; ++lane) opaque = sum[lane] > 0 ? 0.5F : 0.25F;
  return steps * CHAINS * (VECTOR_BYTES / 4) * 2;
}

// Reads from four places at once, as a product of one row does.
float read_memory(const void* start, int64_t bytes, int prefetches) {
  const Vector* vectors = start;
  const int64_t count = bytes / VECTOR_BYTES / 4;
  Vector sums[4] = {{0}};
  for (int64_t at = 0; at < count; ++at) {
#pragma GCC unroll 4
    for (int part = 0; part < 4; ++part) {
      if (prefetches) __builtin_prefetch((const char*)(vectors + part * count + at) + 2048);
      sums[part] += vectors[part * count + at];
    }
  }
  return (sums[0] + sums[1] + sums[2] + sums[3])[0];
}

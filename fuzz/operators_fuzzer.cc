// The tests' models, with generated attributes, shapes, types and values.
#include "harness.h"
#include "model_mutator.h"

using namespace sard::fuzz;

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  return mutate_model(data, size, max_size, seed, Numbers::kExtreme);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr SardPrecision kPrecisions[] = {SARD_PRECISION_FP32, SARD_PRECISION_BF16,
                                           SARD_PRECISION_FP32, SARD_PRECISION_FAST};
  // The size picks the options, so that a finding's file is all that it takes to repeat it.
  load_and_run({data, size}, {.level = size % 4 == 0 ? SARD_OPTIMIZE_NONE : SARD_OPTIMIZE_ALL,
                              .precision = kPrecisions[size % 4],
                              .threads = size % 17 == 0 ? 3 : 1});
  return 0;
}

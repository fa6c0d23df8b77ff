// Any bytes, as a model.
#include "harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  sard::fuzz::load_and_run({data, size}, SARD_OPTIMIZE_ALL);
  return 0;
}

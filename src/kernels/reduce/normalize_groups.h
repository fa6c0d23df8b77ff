// Group normalization of channels-last images of floats.
#pragma once

#include "base/threads.h"
#include "kernels/elementwise/activation.h"

namespace sard::kernels {

struct GroupNormalization {
  int64_t batch;
  int64_t pixels;  // of an image
  int64_t channels;
  int64_t groups;
  float epsilon;
  const float* scale;  // one for each channel
  const float* bias;
  Activation activation;

  int64_t scratch_size() const;  // in floats
};

// No size may be zero. `input` may be `output`.
void normalize_groups(const GroupNormalization& normalization, const float* input, float* output,
                      float* scratch, Threads threads);

}  // namespace sard::kernels

// Activation functions on floats.
#pragma once

#include <cstdint>

namespace sard::kernels {

struct Activation {
  enum class Kind : uint8_t {
    kIdentity,
    kClamp,      // min(max(x, alpha), beta); NaN stays NaN
    kLeakyRelu,  // x < 0 ? alpha * x : x
    kSigmoid,
    kHardSigmoid,  // clamp(alpha * x + beta, 0, 1)
    kHardSwish,    // x * hard_sigmoid(x)
    kSwish,        // x * sigmoid(alpha * x)
    kTanh,
    kGelu,
    kGeluTanh,
  };

  Kind kind = Kind::kIdentity;
  float alpha = 0;
  float beta = 0;

  bool operator==(const Activation&) const = default;
};

// `input` may be `output`. An element's result does not depend on its position.
void activate(const Activation& activation, const float* input, float* output, int64_t count);

// The same, in place, on `rows` runs of `columns` floats that lie `stride` floats apart.
void activate_rows(const Activation& activation, float* data, int64_t rows, int64_t columns,
                   int64_t stride);

}  // namespace sard::kernels

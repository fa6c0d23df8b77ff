// Arithmetic and pooling from coded bytes to coded bytes.
#pragma once

#include "kernels/pool.h"
#include "kernels/quantize.h"

namespace sard::kernels {

struct ByteArithmetic {
  bool multiplies = false;  // or else adds
  ByteCoding left;
  ByteCoding right;
  ByteCoding result;
};

struct ByteRun {
  const uint8_t* data;
  bool repeats;  // Its first byte stands for all.
};

// The output may be an operand that does not repeat.
void combine_bytes(const ByteArithmetic& arithmetic, ByteRun left, ByteRun right, uint8_t* output,
                   int64_t count);

// output[i] = table[input[i]]. The output may be the input.
void look_up_bytes(const uint8_t* table, const uint8_t* input, uint8_t* output, int64_t count);

// The images are channels-last, and the output must not be empty. A maximum keeps the input's
// coding, and is the lowest code for a window of nothing but padding.
struct BytePooling {
  Pooling pooling;
  const Window& window;
  int64_t batch;
  int64_t channels;
  ByteCoding input;
  ByteCoding output;
};

void pool_bytes(const BytePooling& pooling, const uint8_t* input, uint8_t* output, Threads threads);

}  // namespace sard::kernels

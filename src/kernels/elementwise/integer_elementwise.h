// Arithmetic and pooling from coded bytes to coded bytes.
#pragma once

#include "kernels/conv/pool.h"
#include "kernels/elementwise/quantize.h"

namespace sard::kernels {

struct ByteArithmetic {
  bool multiplies = false;  // or else adds
  ByteCoding left;
  ByteCoding right;
  ByteCoding result;
};

struct ByteRows {
  const uint8_t* data;
  bool repeats;  // A row's first byte stands for all of it.
  int64_t stride;
};

// Writes dense rows of `count` bytes. The output may be an operand of that form.
void combine_bytes(const ByteArithmetic& arithmetic, ByteRows left, ByteRows right, uint8_t* output,
                   int64_t rows, int64_t count);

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

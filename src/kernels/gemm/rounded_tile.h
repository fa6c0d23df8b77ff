// The inner loops of rounded products.
#pragma once

#include "kernels/gemm/rounded_gemm.h"

namespace sard::kernels {

// A part of a product that fits the cache. Its offsets and strides are in words.
struct RoundedBlock {
  RoundedRows a;
  int64_t a_stride;
  int64_t rows;
  int64_t taps = 1;
  int64_t pairs;        // of each tap; a multiple of kPairUnroll
  int64_t block_pairs;  // that share a scale
  int64_t scales;       // from a row's first pair to its first scale
  const int32_t* panels;
  int64_t panel_stride = 0;
  int64_t columns;
  float* c;
  int64_t c_stride;
  Epilogue epilogue;        // whose activation is a clamp, or none
  bool prefetches = false;  // the panels that follow these
};

void multiply_rounded(Rounding rounding, const RoundedBlock& block);

}  // namespace sard::kernels

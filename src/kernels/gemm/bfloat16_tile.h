// The inner loops of bfloat16 products. Each 32-bit lane holds two neighbours along the depth.
#pragma once

#include "kernels/gemm/gemm.h"

namespace sard::kernels::bfloat16 {

inline constexpr int kTileRows = 12;
inline constexpr int64_t kPanelWidth = 2 * kLineFloats;

struct Tile {
  const float* strip;  // [chunk][row][kLineFloats]
  const float* panel;  // [step][kPanelWidth]
  int64_t steps;
  int64_t width;
  float* c;
  int64_t c_stride;
  const float* bias;
  const float* addend;
  int64_t addend_stride;
  // The strips take turns at fetching the next panel, each from here on and in these steps.
  const char* prefetch;
  int64_t prefetch_step;
};

struct Routines {
  void (*round_strip)(const float* a, int64_t a_stride, int64_t rows, int64_t depth, float* strip);
  // `rows` is [2 * steps][kPanelWidth].
  void (*round_panel)(const float* rows, int64_t steps, float* panel);
  void (*multiply_tile)(const Tile& tile, int64_t rows);
};

// Slow, but they let every processor test the code around them.
Routines plain_routines();
// The plain ones, unless the CPU has kBfloat16Dot.
Routines best_routines();

}  // namespace sard::kernels::bfloat16

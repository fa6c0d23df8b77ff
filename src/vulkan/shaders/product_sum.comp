#version 450
// Finishes a product whose depth was cut into parts. Their sums are bound as the left side.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "product.glsl"

void main() {
  uint batch = thread_index();
  const uint column = peel(batch, ceil_div(columns, 4)) * 4;
  const uint row = peel(batch, rows);
  if (batch >= batches) return;
  vec4 total = vec4(0);
  for (uint split = 0; split < splits; ++split)
    total += a4[partial_sum_index(batch, split, row, column)];
  store_total(total, batch, row, column);
}

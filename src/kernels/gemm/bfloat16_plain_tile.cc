// The inner loops of bfloat16 products, without vectors.
#include <bit>
#include <cmath>
#include <cstring>

#include "kernels/gemm/bfloat16_tile.h"

namespace sard::kernels::bfloat16 {
namespace {

struct Pair {
  uint16_t halves[2];

  float operator[](int half) const { return std::bit_cast<float>(uint32_t{halves[half]} << 16U); }
};

uint16_t rounded_half(float x) {
  constexpr uint16_t kNan = 0x7FC0;
  const auto bits = std::bit_cast<uint32_t>(x);
  return std::isnan(x) ? kNan : (bits + 0x7FFF + (bits >> 16U & 1U)) >> 16U;
}

void store_pair(float first, float second, float* lane) {
  const Pair pair = {{rounded_half(first), rounded_half(second)}};
  std::memcpy(lane, &pair, sizeof(pair));
}

Pair load_pair(const float* lane) {
  Pair pair;
  std::memcpy(&pair, lane, sizeof(pair));
  return pair;
}

int64_t place_in_strip(int64_t rows, int64_t row, int64_t step) {
  return (step / kLineFloats * rows + row) * kLineFloats + step % kLineFloats;
}

void round_plain_strip(const float* a, int64_t a_stride, int64_t rows, int64_t depth,
                       float* strip) {
  for (int64_t row = 0; row < rows; ++row, a += a_stride) {
    for (int64_t index = 0; index < depth; index += 2) {
      store_pair(a[index], index + 1 < depth ? a[index + 1] : 0,
                 strip + place_in_strip(rows, row, index / 2));
    }
  }
}

void round_plain_panel(const float* rows, int64_t steps, float* panel) {
  for (; steps > 0; --steps, rows += 2 * kPanelWidth, panel += kPanelWidth) {
    for (int64_t column = 0; column < kPanelWidth; ++column)
      store_pair(rows[column], rows[kPanelWidth + column], panel + column);
  }
}

void multiply_plain_tile(const Tile& tile, int64_t rows) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < tile.width; ++column) {
      float sum = 0;
      for (int64_t step = 0; step < tile.steps; ++step) {
        const Pair a = load_pair(tile.strip + place_in_strip(rows, row, step));
        const Pair b = load_pair(tile.panel + step * kPanelWidth + column);
        sum = sum + a[1] * b[1] + a[0] * b[0];
      }
      if (tile.bias != nullptr) sum += tile.bias[column];
      if (tile.addend != nullptr) sum += tile.addend[row * tile.addend_stride + column];
      tile.c[row * tile.c_stride + column] = sum;
    }
  }
}

}  // namespace

Routines plain_routines() { return {round_plain_strip, round_plain_panel, multiply_plain_tile}; }

}  // namespace sard::kernels::bfloat16

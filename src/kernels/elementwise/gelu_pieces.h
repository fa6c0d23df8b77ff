// GELU is max(x, 0) - gap(|x|). These are polynomials for the gap, for instruction sets that look
// 32 floats up in registers.
#pragma once

namespace sard::kernels {

struct GeluPieces {
  static constexpr int kCount = 32;
  static constexpr int kTerms = 5;
  static constexpr float kWidth = 0.25F;

  // Piece p is centred on p * kWidth, and is in powers of the distance from there. The last piece
  // is zero, and serves all larger numbers.
  alignas(64) float coefficients[kTerms][kCount];
};

const GeluPieces& gelu_pieces(bool by_tanh);

}  // namespace sard::kernels

#include "kernels/elementwise/gelu_pieces.h"

#include <array>
#include <cmath>
#include <numbers>

namespace sard::kernels {
namespace {

constexpr int kTerms = GeluPieces::kTerms;
using Terms = std::array<double, kTerms>;

double exact_gap(double x) { return x / 2 * std::erfc(x / std::numbers::sqrt2); }

double tanh_gap(double x) {
  constexpr double kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x / (1 + std::exp(kSlope * (x + 0.044715 * x * x * x)));
}

// Newton's divided differences, multiplied out.
Terms polynomial_through(const Terms& points, Terms values) {
  for (int order = 1; order < kTerms; ++order) {
    for (int at = kTerms - 1; at >= order; --at)
      values[at] = (values[at] - values[at - 1]) / (points[at] - points[at - order]);
  }
  for (int order = kTerms - 2; order >= 0; --order) {
    for (int at = order; at < kTerms - 1; ++at) values[at] -= points[order] * values[at + 1];
  }
  return values;
}

GeluPieces fit_pieces(double (*gap)(double)) {
  GeluPieces pieces = {};
  for (int piece = 0; piece < GeluPieces::kCount - 1; ++piece) {
    Terms points;
    Terms values;
    for (int at = 0; at < kTerms; ++at) {
      // Chebyshev's points. The first piece has only its upper half, and is exact at zero.
      const double point = -std::cos(std::numbers::pi * (at + 0.5) / kTerms) / 2;
      points[at] = GeluPieces::kWidth * (piece > 0 ? point : at > 0 ? point / 2 + 0.25 : 0);
      values[at] = gap(static_cast<double>(piece) * GeluPieces::kWidth + points[at]);
    }
    const Terms terms = polynomial_through(points, values);
    for (int power = 0; power < kTerms; ++power) {
      // What is too small to matter would lead to denormal numbers.
      const bool matters = std::abs(terms[power]) > 1e-20;
      pieces.coefficients[power][piece] = matters ? static_cast<float>(terms[power]) : 0;
    }
  }
  return pieces;
}

}  // namespace

const GeluPieces& gelu_pieces(bool by_tanh) {
  static const std::array kPieces = {fit_pieces(exact_gap), fit_pieces(tanh_gap)};
  return kPieces[by_tanh ? 1 : 0];
}

}  // namespace sard::kernels

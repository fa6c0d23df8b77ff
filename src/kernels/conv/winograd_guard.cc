#include "kernels/conv/winograd_guard.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>

namespace sard::kernels {
namespace {

constexpr int kTaps = 9;

// A channel or a tap that is this many times weaker than the others for some output is counted as
// if it were for all. Trained filters stay within it.
constexpr float kWeakness = 4;

// With these, no transform overflows on a tile that passes the check.
constexpr float kLeastHazard = 1e-10F;
constexpr float kLargestMeanWeight = 1e10F;

// Integers, or as few values as a hand-made filter has.
bool is_hand_made(std::span<const float> weights) {
  if (std::ranges::all_of(weights, [](float weight) { return weight == std::rint(weight); }))
    return true;
  std::array<float, 16> seen = {};
  auto end = seen.begin();
  for (const float weight : weights) {
    if (std::find(seen.begin(), end, weight) != end) continue;
    if (end == seen.end()) return false;
    *end++ = weight;
  }
  return true;
}

float magnitude_of(const float* taps) {
  return std::transform_reduce(taps, taps + kTaps, 0.0F, std::plus(),
                               [](float weight) { return std::abs(weight); });
}

// One output's typical weight, where each channel's weights are multiplied by its factor, which is
// zero if no output reads it. It ignores the large ones, which most terms do not meet. Zero if many
// are next to nothing.
float typical_weight(const float* weights, const float* magnitudes,
                     std::span<const float> factors) {
  const auto live = kTaps * static_cast<float>(factors.size() - std::ranges::count(factors, 0.0F));
  const float mean = std::transform_reduce(factors.begin(), factors.end(), magnitudes, 0.0F) / live;
  std::array<float, kTaps> taps = {};
  std::array<int32_t, kTaps> negligible = {};
  for (size_t input = 0; input < factors.size(); ++input, weights += kTaps) {
    // A channel that is weak as a whole gets that much less credit.
    const float least =
        std::min(mean, magnitudes[input] * factors[input] * (kWeakness / kTaps)) / 256;
    const auto add = [&](int tap) {
      const float size = std::abs(weights[tap]) * factors[input];
      taps[tap] += std::min(size, mean);
      negligible[tap] += size < least ? 1 : 0;
    };
    for (int tap = 0; tap < kTaps - 1; ++tap) add(tap);  // in whole vectors
    add(kTaps - 1);
  }
  if (std::reduce(negligible.begin(), negligible.end(), 0.0F) > live / 6) return 0;
  return std::min(std::reduce(taps.begin(), taps.end()),
                  kWeakness * kTaps * std::ranges::min(taps)) /
         live;
}

}  // namespace

std::optional<WinogradGuard> guard_winograd(const Filter& filter) {
  const int64_t inputs = filter.inputs;
  const auto weights_of = [&](int64_t output) {
    return std::span(filter.data + output * inputs * kTaps, inputs * kTaps);
  };
  const Array<float> magnitudes(filter.outputs * inputs);
  const Array<float> totals(filter.outputs);
  const Array<float> scales(inputs, 0.0F);  // how strongly the outputs read each channel
  for (int64_t output = 0; output < filter.outputs; ++output) {
    float* row = &magnitudes[output * inputs];
    for (int64_t input = 0; input < inputs; ++input)
      row[input] = magnitude_of(&weights_of(output)[input * kTaps]);
    const float total = totals[output] = std::reduce(row, row + inputs);
    if (total == 0) continue;  // Sums of zeros are exact.
    if (!(total < kLargestMeanWeight * static_cast<float>(inputs * kTaps))) return std::nullopt;
    if (is_hand_made(weights_of(output))) return std::nullopt;
    for (int64_t input = 0; input < inputs; ++input) scales[input] += row[input] / total;
  }
  const float whole = std::reduce(scales.begin(), scales.end());
  if (whole == 0) return std::nullopt;
  for (float& scale : scales) scale *= static_cast<float>(inputs) / whole;

  const WinogradGuard guard = {Array<float>(inputs), Array<float>(inputs, 0.0F)};
  std::ranges::copy(scales, guard.credit.begin());
  for (float& scale : scales) scale = scale != 0 ? 1 / scale : 0;
  for (int64_t output = 0; output < filter.outputs; ++output) {
    if (totals[output] == 0) continue;
    const float* weights = weights_of(output).data();
    const float* row = &magnitudes[output * inputs];
    const float unit = 1 / typical_weight(weights, row, {scales.begin(), scales.end()});
    if (!std::isfinite(unit)) return std::nullopt;
    for (int64_t input = 0; input < inputs; ++input, weights += kTaps) {
      const float squares = std::transform_reduce(weights, weights + kTaps, 0.0F, std::plus(),
                                                  [=](float w) { return w * unit * (w * unit); });
      guard.hazard[input] = std::max(guard.hazard[input], squares);
      guard.credit[input] = std::min(guard.credit[input], row[input] * unit * (kWeakness / kTaps));
    }
  }
  for (float& hazard : guard.hazard) hazard = std::max(std::sqrt(hazard), kLeastHazard);
  // Otherwise few tiles would pass.
  const bool pays = std::reduce(guard.credit.begin(), guard.credit.end()) * 2 > inputs;
  return pays ? std::optional(guard) : std::nullopt;
}

}  // namespace sard::kernels

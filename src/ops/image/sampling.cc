#include "ops/image/sampling.h"

#include <algorithm>
#include <cmath>

namespace sard::ops {
namespace {

double cropped_coordinate(const ResizedAxis& axis, int64_t position) {
  const auto last = static_cast<double>(axis.input - 1);
  if (axis.output == 1) return (axis.region_start + axis.region_end) * last / 2;
  return axis.region_start * last + static_cast<double>(position) *
                                        (axis.region_end - axis.region_start) * last /
                                        static_cast<double>(axis.output - 1);
}

double source_coordinate(const ResizedAxis& axis, const SamplingOptions& options,
                         int64_t position) {
  const auto x = static_cast<double>(position);
  const auto input = static_cast<double>(axis.input);
  const auto output = static_cast<double>(axis.output);
  const auto unscaled = [&](double resized) -> double {
    const double exact = resized * axis.scale.denominator / axis.scale.numerator;
    // A scale of 0.6 is a little more as a float, yet position 3 is meant to read pixel 5.
    const bool as_float =
        axis.scale.from_float && exact < 0x1p22 && options.interpolation == Interpolation::kNearest;
    return as_float ? static_cast<float>(exact) : exact;
  };
  using enum CoordinateMap;
  switch (options.coordinates) {
    case kHalfPixel: return unscaled(x + 0.5) - 0.5;
    case kHalfPixelSymmetric: return (input - unscaled(output)) / 2 + unscaled(x + 0.5) - 0.5;
    case kPytorchHalfPixel: return axis.output > 1 ? unscaled(x + 0.5) - 0.5 : 0;
    case kAlignCorners: return axis.output > 1 ? x * (input - 1) / (output - 1) : 0;
    case kAsymmetric: return unscaled(x);
    case kTfHalfPixelForNearest: return unscaled(x + 0.5);
    case kCropAndResize: break;
  }
  return is_outside_input(axis, position) ? 0 : cropped_coordinate(axis, position);
}

double rounded(double x, NearestRounding rounding, bool shrinking) {
  using enum NearestRounding;
  if (rounding == kHalfDown) return std::ceil(x - 0.5);
  if (rounding == kHalfUp) return std::floor(x + 0.5);
  return rounding == kCeil || (rounding == kLegacy && shrinking) ? std::ceil(x) : std::floor(x);
}

double filter_weight(const SamplingOptions& options, double distance) {
  const double x = std::abs(distance);
  if (options.interpolation == Interpolation::kLinear) return std::max(1 - x, 0.0);
  const double a = options.cubic_a;
  if (x <= 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

}  // namespace

bool is_outside_input(const ResizedAxis& axis, int64_t position) {
  const double x = cropped_coordinate(axis, position);
  return !(x >= 0 && x <= static_cast<double>(axis.input - 1));
}

Taps sampling_taps(const ResizedAxis& axis, const SamplingOptions& options) {
  Taps taps = {.starts = Array<int64_t>(axis.output)};
  const auto input = static_cast<double>(axis.input);
  if (options.interpolation == Interpolation::kNearest) {
    for (int64_t position = 0; position < axis.output; ++position) {
      const double x = rounded(source_coordinate(axis, options, position), options.rounding,
                               axis.scale.value() < 1);
      taps.starts[position] = static_cast<int64_t>(std::clamp(x, 0.0, input - 1));
    }
    return taps;
  }

  // Only a region many times the input's size can come with a scale below this bound.
  const double squeeze = options.antialias ? std::clamp(axis.scale.value(), 0.25 / input, 1.0) : 1;
  const double radius = options.interpolation == Interpolation::kLinear ? 1 : 2;
  const auto reach = static_cast<int64_t>(std::ceil(radius / squeeze));
  taps.count = std::min(2 * reach, axis.input);
  taps.weights = Array<double>(checked_mul(axis.output, taps.count), 0);
  for (int64_t position = 0; position < axis.output; ++position) {
    const double x = source_coordinate(axis, options, position);
    const int64_t first = static_cast<int64_t>(std::floor(x)) - reach + 1;
    const int64_t start = std::clamp<int64_t>(first, 0, axis.input - taps.count);
    taps.starts[position] = start;
    double* const weights = &taps.weights[position * taps.count];
    double total = 0;
    for (int64_t source = first; source < first + 2 * reach; ++source) {
      const int64_t inside = std::clamp<int64_t>(source, 0, axis.input - 1);
      if (options.exclude_outside && inside != source) continue;
      const double weight = filter_weight(options, (static_cast<double>(source) - x) * squeeze);
      weights[inside - start] += weight;
      total += weight;
    }
    if (total == 0) continue;
    for (int64_t tap = 0; tap < taps.count; ++tap) weights[tap] /= total;
  }
  return taps;
}

}  // namespace sard::ops

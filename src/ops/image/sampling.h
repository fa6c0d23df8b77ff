// Which input positions each output position of a resized axis reads, and with what weights.
#pragma once

#include "base/memory.h"

namespace sard::ops {

enum class Interpolation { kNearest, kLinear, kCubic };

enum class CoordinateMap {
  kHalfPixel,
  kHalfPixelSymmetric,
  kPytorchHalfPixel,
  kAlignCorners,
  kAsymmetric,
  kTfHalfPixelForNearest,
  kCropAndResize,
};

// kLegacy, which serves opsets before 11, rounds down when enlarging and up when shrinking.
enum class NearestRounding { kHalfDown, kHalfUp, kFloor, kCeil, kLegacy };

struct SamplingOptions {
  Interpolation interpolation = Interpolation::kNearest;
  CoordinateMap coordinates = CoordinateMap::kAsymmetric;
  NearestRounding rounding = NearestRounding::kLegacy;
  double cubic_a = 0;
  bool antialias = false;
  bool exclude_outside = false;
};

// A fraction, so that a ratio of lengths puts a position that lies on a pixel's edge exactly there.
struct ResizeScale {
  double numerator = 1;
  double denominator = 1;
  bool from_float = false;

  double value() const { return numerator / denominator; }
  bool operator==(const ResizeScale&) const = default;
};

struct ResizedAxis {
  int64_t input = 1;
  int64_t output = 1;
  ResizeScale scale;
  double region_start = 0;
  double region_end = 1;

  bool unchanged() const {
    return input == output && scale.value() == 1 && region_start == 0 && region_end == 1;
  }
  bool operator==(const ResizedAxis&) const = default;
};

// Output position p reads `count` neighbouring input positions from starts[p] on.
struct Taps {
  int64_t count = 1;
  Array<int64_t> starts;
  Array<double> weights;  // `count` for each position; none for kNearest
};

// Neither length may be 0.
Taps sampling_taps(const ResizedAxis& axis, const SamplingOptions& options);

// For kCropAndResize: whether the position lies off the input, and is extrapolated.
bool is_outside_input(const ResizedAxis& axis, int64_t position);

}  // namespace sard::ops

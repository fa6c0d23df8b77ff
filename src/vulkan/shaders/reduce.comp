#version 450
// Folds each line into one number, or finds the place of its extreme.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "lines.glsl"
#include "elementary.glsl"

layout(constant_id = 3) const uint kFold = 0;
layout(constant_id = 4) const uint kWrite = 0;

layout(binding = 0) writeonly buffer Output { uint y[]; };

float direction() { return kFold == kFoldMinimum ? -1 : 1; }

float fold_line() {
  if (kFold == kFoldMaximum || kFold == kFoldMinimum)
    return direction() * from_order_key(peak_key(direction()));
  if (kFold == kFoldLogSumExp) {
    const float peak = from_order_key(peak_key(1));
    const float rest = exponentials_besides(peak);
    return is_finite(peak) ? peak + log1p(rest) : peak;
  }
  if (kFold == kFoldProduct) {
    float product = 1;
    FOR_OWN_PLACES(at) product *= element(at);
    return uintBitsToFloat(across_lanes(kFoldProduct, floatBitsToUint(product)));
  }
  float sum = 0;
  FOR_OWN_PLACES(at) {
    const float value = element(at);
    sum += kFold == kFoldSquares ? value * value : kFold == kFoldMagnitudes ? abs(value) : value;
  }
  return sum_across_lanes(sum);
}

uint find_extreme() {
  const int peak = peak_key(direction());
  int best = -int(line_length);
  FOR_OWN_PLACES(at) {
    if (order_key(direction() * element(at)) == peak)
      best = max(best, kWrite == kWriteLastPlace ? int(at) : -int(at));
  }
  return abs(int(across_lanes(kFoldMaximum, best)));
}

void main() {
  find_line();
  const bool writes = lane == 0 && !is_surplus;
  if (kWrite >= kWriteFirstPlace) {
    const uint place = find_extreme();
    if (!writes) return;
    y[2 * line] = place;
    y[2 * line + 1] = 0;
    return;
  }
  const float folded = fold_line();
  if (!writes) return;
  y[line] = floatBitsToUint(kWrite == kWriteRoot        ? square_root(folded)
                            : kWrite == kWriteLogarithm ? logarithm(folded)
                                                        : divide(folded, number));
}

#version 450
// Rescales each line by its own statistics: Softmax and the normalizations.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "lines.glsl"
#include "elementary.glsl"

layout(constant_id = 3) const uint kKind = 0;
layout(constant_id = 4) const bool kHasScale = false;
layout(constant_id = 5) const bool kHasBias = false;
layout(constant_id = 6) const bool kHasGroups = false;

layout(binding = 0) writeonly buffer Output { float y[]; };
layout(binding = 2) readonly buffer Scale { float scale[]; };
layout(binding = 3) readonly buffer Bias { float bias[]; };

void softmax() {
  const float peak = from_order_key(peak_key(1));
  const float rest = exponentials_besides(peak);
  const float total = kKind == kSoftmax ? 1 / (1 + rest) : log1p(rest);
  if (is_surplus) return;
  FOR_OWN_PLACES(at) {
    precise float shifted = element(at) - peak;
    precise float logarithmic = shifted - total;
    y[line_start + at * inner] = kKind == kSoftmax ? exp(shifted) * total : logarithmic;
  }
}

void standardize() {
  float mean = 0;
  if (kKind == kCentered) {
    FOR_OWN_PLACES(at) mean += element(at);
    mean = divide(sum_across_lanes(mean), line_length);
  }
  float squares = 0;
  FOR_OWN_PLACES(at) squares += (element(at) - mean) * (element(at) - mean);
  const float factor = inversesqrt(sum_across_lanes(squares) / line_length + number);
  if (is_surplus) return;
  FOR_OWN_PLACES(at) {
    const uint parameter = kHasGroups ? (line % groups * line_length + at) / plane : at;
    float value = (element(at) - mean) * factor;
    if (kHasScale) value *= scale[parameter];
    if (kHasBias) value += bias[parameter];
    y[line_start + at * inner] = value;
  }
}

void main() {
  find_line();
  if (kKind <= kLogSoftmax) {
    softmax();
  } else {
    standardize();
  }
}

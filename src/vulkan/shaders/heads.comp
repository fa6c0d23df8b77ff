#version 450
// Copies heads, an element per thread. On the way it may rotate them, and append them to a cache.
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"
#include "activations.glsl"
#include "elementary.glsl"
#include "integers.glsl"

layout(local_size_x = kGroupThreads) in;

layout(constant_id = 0) const uint kPlaces = kPlacesInOrder;
layout(constant_id = 1) const uint kWrites = kWritesTokens;
layout(constant_id = 2) const uint kPairs = 0;  // that are rotated
layout(constant_id = 3) const bool kInterleaved = false;
layout(constant_id = 4) const bool kRoundsToHalf = false;

// Strides are along [batch, head, token].
layout(push_constant) uniform Parameters {
  uvec4 y_strides;  // and the offset
  uvec4 x_strides;
  uint batches;
  uint heads;
  uint tokens;
  uint depth;
  uint fresh;       // tokens that are appended
  uint most_keys;   // that a sequence may have with them
  uint most_past;   // and without them
  uint starts;      // 1 if the sequences begin anew
  uvec2 place_strides;  // along the batch and the tokens
  uint angle_rows;
  uint angle_stride;
};

layout(binding = 0) writeonly buffer Output { float y[]; };
layout(binding = 1) writeonly buffer Status { uint failed; };
layout(binding = 2) readonly buffer Input { float x[]; };
layout(binding = 3) readonly buffer Cosines { float cosines[]; };
layout(binding = 4) readonly buffer Sines { float sines[]; };
layout(binding = 5) readonly buffer Places { uint places[]; };

float rotated(uint row, uint column, uint angles) {
  if (column >= 2 * kPairs) return x[row + column];
  const bool is_second = kInterleaved ? column % 2 == 1 : column >= kPairs;
  const uint pair = kInterleaved ? column / 2 : column - (is_second ? kPairs : 0);
  const float other = x[row + (kInterleaved ? column ^ 1 : is_second ? pair : pair + kPairs)];
  const uint at = angles * angle_stride + pair;
  return x[row + column] * cosines[at] + (is_second ? other : -other) * sines[at];
}

void main() {
  uint batch = thread_index();
  const uint column = peel(batch, depth);
  const uint token = peel(batch, tokens);
  const uint head = peel(batch, heads);
  if (batch >= batches) return;
  const uint place = batch * place_strides.x + token * place_strides.y;
  uvec2 position = uvec2(place, 0);
  uint past = 0;
  bool fits = true;
  if (kPlaces == kPlacesAfterPast) {
    const uint keys = places[batch] + 1;
    past = starts != 0 ? 0 : keys - fresh;
    fits = keys > 0 && keys <= most_keys && past <= most_past;
    position.x = past + token;
  } else if (kPlaces != kPlacesInOrder) {
    position = uvec2(places[2 * place], places[2 * place + 1]);
    if (kPlaces == kPlacesFromStart) position = add(position, uvec2(token, 0));
  }
  if (!fits || (kPairs > 0 && (position.y != 0 || position.x >= angle_rows))) {
    failed = 1;
    return;
  }
  const uint row = batch * x_strides.x + head * x_strides.y + token * x_strides.z + x_strides.w;
  const uint to = batch * y_strides.x + head * y_strides.y + y_strides.w + column +
                  (token + (kWrites == kWritesAfterPast ? past : 0)) * y_strides.z;
  if (kWrites == kWritesAroundFresh) {
    if (token < past) y[to] = x[row + column];
    if (token >= past + fresh) y[to] = 0;
    return;
  }
  const float number = rotated(row, column, position.x);
  y[to] = kRoundsToHalf ? round_to_half(number) : number;
}

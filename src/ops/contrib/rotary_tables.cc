#include "ops/contrib/rotary_tables.h"

#include <algorithm>

#include "kernels/attention/rotary.h"

namespace sard::ops {

void require_rotary_tables(const Dims& cosines, const Dims& sines, Dim depth) {
  SARD_REQUIRE(may_be_equal(cosines, sines), "cos_cache has shape {}, but sin_cache has {}",
               cosines, sines);
  const Dim spare = depth - cosines[1] * 2;
  SARD_REQUIRE(!spare.known() || spare.value() >= 0,
               "cos_cache has {} columns, which is too many for a head size of {}", cosines[1],
               depth);
}

void RotaryTables::rotate(const float* x, float* y, int64_t depth, int64_t position) const {
  SARD_REQUIRE(position >= 0 && position < cosines.dim(0),
               "position {} is out of range for a cos_cache of {} rows", position, cosines.dim(0));
  const float* cosine = cosines.data<float>() + position * cosines.dim(1);
  const float* sine = sines.data<float>() + position * cosines.dim(1);
  if (!interleaved) kernels::rotate_halves({{x, 0}, {cosine, 0}, {sine, 0}, {y, 0}, pairs, 0}, 1);
  for (int64_t pair = 0; interleaved && pair < pairs; ++pair) {
    const float real = x[2 * pair];
    const float imaginary = x[2 * pair + 1];
    y[2 * pair] = real * cosine[pair] - imaginary * sine[pair];
    y[2 * pair + 1] = real * sine[pair] + imaginary * cosine[pair];
  }
  if (x != y) std::copy(x + 2 * pairs, x + depth, y + 2 * pairs);
}

}  // namespace sard::ops

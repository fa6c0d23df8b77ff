// Each block of pixels gets its channels' means, and then their squared deviations, while it is in
// the cache. So a large mean does not swamp the variance.
#include "kernels/reduce/normalize_groups.h"

#include <cmath>

#define SARD_KERNEL_FILE "kernels/reduce/normalize_groups.cc"
#include "kernels/simd/simd.h"

#include "kernels/simd/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

// Calls body(offset, channel, lanes) for each vector of each pixel.
template <class Body>
HWY_INLINE void for_each_vector(int64_t pixels, int64_t channels, const Body& body) {
  for (int64_t start = 0; start < pixels * channels; start += channels) {
    int64_t channel = 0;
    for (; channel + kLanes <= channels; channel += kLanes) body(start + channel, channel, kLanes);
    if (channel < channels) body(start + channel, channel, channels - channel);
  }
}

// Each channel's sum of term(x - center), for a few pixels at a time in a register.
template <class Term>
HWY_INLINE void sum_channels(const float* input, int64_t pixels, int64_t channels,
                             const float* centers, float* sums, const Term& term) {
  constexpr int64_t kTogether = 8;
  std::fill_n(sums, channels, 0.0F);
  for (int64_t first = 0; first < pixels; first += kTogether) {
    const float* rows = input + first * channels;
    const int64_t end = std::min(kTogether, pixels - first) * channels;
    for_each_vector(1, channels, [&](int64_t, int64_t channel, int64_t count) HWY_ATTR {
      const FloatVector center = load_up_to(centers + channel, count);
      FloatVector sum = splat(0);
      for (int64_t at = channel; at < end; at += channels)
        sum = hn::Add(sum, term(hn::Sub(load_up_to(rows + at, count), center)));
      store_up_to(hn::Add(load_up_to(sums + channel, count), sum), sums + channel, count);
    });
  }
}

HWY_FLATTEN void measure_block(const float* input, int64_t pixels, int64_t channels, float* means,
                               float* squares) {
  // Sums of differences from the first pixel are exact where all are equal.
  sum_channels(input, pixels, channels, input, means, [](FloatVector x) HWY_ATTR { return x; });
  for (int64_t channel = 0; channel < channels; ++channel)
    means[channel] = input[channel] + means[channel] / static_cast<float>(pixels);
  sum_channels(input, pixels, channels, means, squares,
               [](FloatVector x) HWY_ATTR { return hn::Mul(x, x); });
}

HWY_FLATTEN void rescale_block(const float* input, float* output, int64_t pixels, int64_t channels,
                               const float* means, const float* factors, const float* bias) {
  for_each_vector(pixels, channels, [=](int64_t at, int64_t channel, int64_t count) HWY_ATTR {
    const FloatVector x =
        hn::Sub(load_up_to(input + at, count), load_up_to(means + channel, count));
    store_up_to(
        hn::MulAdd(x, load_up_to(factors + channel, count), load_up_to(bias + channel, count)),
        output + at, count);
  });
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {
namespace {

constexpr int64_t kBlockPixels = 128;

// Puts each channel's mean and factor in place of the moments of the image's first block.
void combine_blocks(const GroupNormalization& normalization, int64_t group, float* moments) {
  const int64_t channels = normalization.channels;
  const int64_t width = channels / normalization.groups;
  const auto average = [&](const auto& term) {
    double sum = 0;
    const float* block = moments;
    for (int64_t left = normalization.pixels; left > 0;
         left -= kBlockPixels, block += 2 * channels) {
      const auto count = static_cast<double>(std::min(left, kBlockPixels));
      for (int64_t channel = group * width; channel < (group + 1) * width; ++channel)
        sum += term(count, block[channel], block[channels + channel]);
    }
    return sum / static_cast<double>(normalization.pixels * width);
  };
  const double mean = average([](double count, double own, double) { return count * own; });
  const double variance = average([=](double count, double own, double squares) {
    return squares + count * (own - mean) * (own - mean);
  });
  for (int64_t channel = group * width; channel < (group + 1) * width; ++channel) {
    moments[channel] = static_cast<float>(mean);
    moments[channels + channel] = static_cast<float>(normalization.scale[channel] /
                                                     std::sqrt(variance + normalization.epsilon));
  }
}

}  // namespace

int64_t GroupNormalization::scratch_size() const {
  return checked_mul(batch, ceil_div(pixels, kBlockPixels), 2 * channels);
}

void normalize_groups(const GroupNormalization& normalization, const float* input, float* output,
                      float* scratch, Threads threads) {
  const int64_t channels = normalization.channels;
  const int64_t blocks = ceil_div(normalization.pixels, kBlockPixels);
  const auto for_each_block = [&](const auto& body) {
    threads.for_range(normalization.batch * blocks, rows_per_task(kBlockPixels * channels),
                      [&](int64_t block, int64_t end) {
                        for (; block < end; ++block) {
                          const int64_t first = block % blocks * kBlockPixels;
                          body(block, (block / blocks * normalization.pixels + first) * channels,
                               std::min(kBlockPixels, normalization.pixels - first));
                        }
                      });
  };
  const auto moments_of = [&](int64_t block) { return scratch + block * 2 * channels; };
  for_each_block([&](int64_t block, int64_t offset, int64_t pixels) {
    SARD_DISPATCH(measure_block)
    (input + offset, pixels, channels, moments_of(block), moments_of(block) + channels);
  });
  const int64_t groups = normalization.groups;
  threads.for_range(normalization.batch * groups, rows_per_task(4 * blocks * channels / groups),
                    [&](int64_t group, int64_t end) {
                      for (; group < end; ++group)
                        combine_blocks(normalization, group % groups,
                                       moments_of(group / groups * blocks));
                    });
  for_each_block([&](int64_t block, int64_t offset, int64_t pixels) {
    const float* means = moments_of(block / blocks * blocks);
    SARD_DISPATCH(rescale_block)
    (input + offset, output + offset, pixels, channels, means, means + channels,
     normalization.bias);
    activate(normalization.activation, output + offset, output + offset, pixels * channels);
  });
}

}  // namespace sard::kernels
#endif

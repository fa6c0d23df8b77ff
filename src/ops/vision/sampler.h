// Weighted sums of pixels, where every channel shares the positions and the weights.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/work_meter.h"

namespace sard::ops {

template <class T>
struct Tap {
  int64_t offset;
  T weight;
};

// The taps of an interpolation along one axis.
template <class T>
struct AxisTaps {
  std::array<Tap<T>, 4> taps;
  int count = 0;

  // Merges taps on the same pixel, so that no point has more taps than the image has pixels.
  void add(int64_t offset, T weight) {
    for (int index = 0; index < count; ++index) {
      if (taps[index].offset == offset) {
        taps[index].weight += weight;
        return;
      }
    }
    taps[count++] = {offset, weight};
  }
};

// Collects the taps of consecutive points, and sums them for all channels a batch at a time.
template <class T>
class Sampler {
 public:
  struct Layout {
    const T* input;
    int64_t input_channel_stride;
    int64_t channels;
    T* output;
    int64_t output_channel_stride;
    int64_t output_point_stride = 1;
  };

  explicit Sampler(const Layout& layout) : layout_(layout) {}

  void add(int64_t offset, T weight) {
    if (tap_count_ == kMaxTaps) make_room();
    taps_[tap_count_++] = {offset, weight};
  }

  void add_four(const std::array<Tap<T>, 4>& taps) {
    if (tap_count_ + 4 > kMaxTaps) make_room();
#pragma GCC unroll 4
    for (int index = 0; index < 4; ++index)
      taps_[tap_count_ + index] = {taps[index].offset, taps[index].weight};
    tap_count_ += 4;
  }

  // Adds every combination of one tap from each axis.
  void add_combinations(std::span<const AxisTaps<T>> axes, T weight = 1, int64_t offset = 0);

  void end_point() {
    ends_[point_count_++] = tap_count_;
    if (point_count_ == kMaxPoints) flush();
  }

  // Writes the points that have been ended.
  void flush();

 private:
  static constexpr int kMaxPoints = 256;
  static constexpr int kMaxTaps = 4 * kMaxPoints;

  void make_room();
  template <int kChannels>
  void sum_channels(int64_t first) const;

  Layout layout_;
  WorkMeter meter_;
  int tap_count_ = 0;
  int point_count_ = 0;
  bool resumed_ = false;  // The first point's output holds the sum of its earlier taps.
  std::array<Tap<T>, kMaxTaps> taps_;
  std::array<int, kMaxPoints> ends_;
};

extern template class Sampler<float>;
extern template class Sampler<double>;

}  // namespace sard::ops

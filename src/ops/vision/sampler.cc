#include "ops/vision/sampler.h"

namespace sard::ops {

template <class T>
void Sampler<T>::add_combinations(std::span<const AxisTaps<T>> axes, T weight, int64_t offset) {
  if (axes.empty()) return add(offset, weight);
  for (int outer = 0; outer < axes[0].count; ++outer) {
    const Tap<T> tap = {offset + axes[0].taps[outer].offset, weight * axes[0].taps[outer].weight};
    if (axes.size() != 2) {
      add_combinations(axes.subspan(1), tap.weight, tap.offset);
      continue;
    }
    for (int inner = 0; inner < axes[1].count; ++inner) {
      add(tap.offset + axes[1].taps[inner].offset, tap.weight * axes[1].taps[inner].weight);
    }
  }
}

template <class T>
template <int kChannels>
void Sampler<T>::sum_channels(int64_t first) const {
  const int64_t input_stride = layout_.input_channel_stride;
  const int64_t output_stride = layout_.output_channel_stride;
  const T* input = layout_.input + first * input_stride;
  T* output = layout_.output + first * output_stride;
  for (int point = 0, tap = 0; point < point_count_; ++point) {
    std::array<T, kChannels> sums;
#pragma GCC unroll 4
    for (int channel = 0; channel < kChannels; ++channel) {
      sums[channel] = point == 0 && resumed_ ? output[channel * output_stride] : 0;
    }
    for (; tap < ends_[point]; ++tap) {
#pragma GCC unroll 4
      for (int channel = 0; channel < kChannels; ++channel) {
        sums[channel] += taps_[tap].weight * input[channel * input_stride + taps_[tap].offset];
      }
    }
#pragma GCC unroll 4
    for (int channel = 0; channel < kChannels; ++channel) {
      output[point * layout_.output_point_stride + channel * output_stride] = sums[channel];
    }
  }
}

template <class T>
void Sampler<T>::flush() {
  meter_.add(tap_count_ * layout_.channels);
  int64_t channel = 0;
  for (; channel + 4 <= layout_.channels; channel += 4) sum_channels<4>(channel);
  if (layout_.channels - channel == 3) sum_channels<3>(channel);
  if (layout_.channels - channel == 2) sum_channels<2>(channel);
  if (layout_.channels - channel == 1) sum_channels<1>(channel);
  layout_.output += point_count_ * layout_.output_point_stride;
  tap_count_ = point_count_ = 0;
  resumed_ = false;
}

template <class T>
void Sampler<T>::make_room() {
  ends_[point_count_++] = tap_count_;
  flush();
  layout_.output -= layout_.output_point_stride;
  resumed_ = true;
}

template class Sampler<float>;
template class Sampler<double>;

}  // namespace sard::ops

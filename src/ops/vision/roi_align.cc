#include <cmath>
#include <limits>

#include "base/work_meter.h"
#include "ops/vision/sampler.h"
#include "registry/operator.h"

namespace sard::ops::roi_align_op {

enum class Mode : uint8_t { kAverage, kMax };
enum class Coordinates : uint8_t { kHalfPixel, kOutputHalfPixel };

// Along one side of a bin. Far more than any image needs, it keeps the time for a region bounded.
constexpr int64_t kMaxSamples = 65536;

// What each bin of a region reads along one axis. Bilinear weights are products of two of these.
template <class T>
struct AxisBins {
  AxisBins(T start, T length, int64_t bins, int64_t sampling_ratio, int64_t size, bool merge)
      : ends(bins) {
    const T bin_length = length / static_cast<T>(bins);
    const T wanted = sampling_ratio > 0 ? static_cast<T>(sampling_ratio) : std::ceil(bin_length);
    SARD_REQUIRE(!(wanted > kMaxSamples),
                 "a bin would take {} samples along a side; the limit is {}", wanted, kMaxSamples);
    samples = wanted > 0 ? static_cast<int64_t>(wanted) : 0;
    taps = Array<Tap<T>>(checked_mul(bins, samples, 2));
    int64_t count = 0;
    for (int64_t bin = 0; bin < bins; ++bin) {
      const int64_t first = count;
      // Samples move one way, so a pixel that is met again is among the last few.
      const auto add = [&](int64_t pixel, T weight) {
        for (int64_t at = std::max(first, count - 3); merge && at < count; ++at) {
          if (taps[at].offset != pixel) continue;
          taps[at].weight += weight;
          return;
        }
        taps[count++] = {pixel, weight};
      };
      for (int64_t sample = 0; sample < samples; ++sample) {
        T x = start + static_cast<T>(bin) * bin_length +
              (static_cast<T>(sample) + T{0.5}) * bin_length / static_cast<T>(samples);
        if (!(x >= -1 && x <= static_cast<T>(size))) continue;
        x = std::clamp<T>(x, 0, static_cast<T>(size - 1));
        const int64_t low = std::min(static_cast<int64_t>(x), size - 1);
        add(low, 1 - (x - static_cast<T>(low)));
        add(std::min(low + 1, size - 1), x - static_cast<T>(low));
      }
      ends[bin] = count;
    }
  }

  std::span<const Tap<T>> of(int64_t bin) const {
    return {taps.data() + (bin == 0 ? 0 : ends[bin - 1]), taps.data() + ends[bin]};
  }
  // Without merging: whether some sample lies outside the image, and so counts as zero.
  bool has_zero(int64_t bin) const { return samples == 0 || std::ssize(of(bin)) < 2 * samples; }

  int64_t samples;  // per bin
  Array<int64_t> ends;
  Array<Tap<T>> taps;
};

template <class T>
void average(const AxisBins<T>& rows, const AxisBins<T>& columns, const T* image,
             const Shape& shape, T* y) {
  Sampler<T> sampler(
      {image, shape[2] * shape[3], shape[1], y, rows.ends.size() * columns.ends.size()});
  WorkMeter meter;
  const T share = 1 / static_cast<T>(std::max<int64_t>(rows.samples * columns.samples, 1));
  for (int64_t row = 0; row < rows.ends.size(); ++row) {
    for (int64_t column = 0; column < columns.ends.size(); ++column) {
      for (const Tap<T>& down : rows.of(row)) {
        meter.add(1);  // The sampler counts only the taps that there are.
        for (const Tap<T>& across : columns.of(column)) {
          sampler.add(down.offset * shape[3] + across.offset, share * down.weight * across.weight);
        }
      }
      sampler.end_point();
    }
  }
  sampler.flush();
}

// The standard takes the largest weighted pixel, not the largest interpolated sample.
template <class T>
void maximum(const AxisBins<T>& rows, const AxisBins<T>& columns, const T* image,
             const Shape& shape, T* y) {
  WorkMeter meter;
  for (int64_t channel = 0; channel < shape[1]; ++channel, image += shape[2] * shape[3]) {
    for (int64_t row = 0; row < rows.ends.size(); ++row) {
      for (int64_t column = 0; column < columns.ends.size(); ++column) {
        T best = rows.has_zero(row) || columns.has_zero(column)
                     ? 0
                     : -std::numeric_limits<T>::infinity();
        for (const Tap<T>& down : rows.of(row)) {
          meter.add(1 + std::ssize(columns.of(column)));
          for (const Tap<T>& across : columns.of(column)) {
            best = std::max(
                best, down.weight * across.weight * image[down.offset * shape[3] + across.offset]);
          }
        }
        *y++ = best;
      }
    }
  }
}

class RoiAlign final : public Operator {
 public:
  explicit RoiAlign(const NodeInfo& node)
      : mode_(node.attributes.get_choice<Mode>("mode", {"avg", "max"})),
        half_pixel_(node.opset >= 16 &&
                    node.attributes.get_choice<Coordinates>("coordinate_transformation_mode",
                                                            {"half_pixel", "output_half_pixel"}) ==
                        Coordinates::kHalfPixel),
        height_(node.attributes.get_int("output_height", 1)),
        width_(node.attributes.get_int("output_width", 1)),
        sampling_ratio_(node.attributes.get_int("sampling_ratio", 0)),
        scale_(node.attributes.get_float("spatial_scale", 1.0F)) {
    SARD_REQUIRE(height_ > 0 && width_ > 0,
                 "output_height and output_width must be positive, but are {} and {}", height_,
                 width_);
  }

  void infer(ShapeContext& context) const override {
    const Dims regions = context.shape(1, 2, "rois");
    SARD_REQUIRE(regions[1].may_be(4), "rois must hold 4 numbers per region");
    const Dim count = unify(regions[0], context.shape(2, 1, "batch_indices")[0],
                            "the numbers of regions and batch indices");
    context.set_shape(0, {count, context.shape(0, 4, "X")[1], height_, width_});
  }

  void run(RunContext& context) const override {
    SARD_REQUIRE(context.input(0).size() > 0, "X has no pixels to sample");
    dispatch<float, double>(context.input(0).type(), [&]<class T>() {
      context.threads().for_each(context.input(1).dim(0),
                                 [&](int64_t region, int) { pool<T>(context, region); });
    });
  }

 private:
  template <class T>
  void pool(RunContext& context, int64_t region) const {
    const Shape& shape = context.input(0).shape();
    const int64_t index = context.input(2).data<int64_t>()[region];
    SARD_REQUIRE(index >= 0 && index < shape[0], "batch index {} is out of range for {} images",
                 index, shape[0]);
    const T* box = context.input(1).data<T>() + region * 4;
    const auto bins_along = [&](int corner, int64_t bins, int64_t size) {
      const T shift = half_pixel_ ? 0.5F : 0;
      const T start = box[corner] * scale_ - shift;
      const T length = box[corner + 2] * scale_ - shift - start;
      return AxisBins<T>(start, half_pixel_ ? length : std::max<T>(length, 1), bins,
                         sampling_ratio_, size, mode_ == Mode::kAverage);
    };
    (mode_ == Mode::kAverage
         ? average<T>
         : maximum<T>)(bins_along(1, height_, shape[2]), bins_along(0, width_, shape[3]),
                       context.input(0).data<T>() + index * product(shape, 1, 4), shape,
                       context.output(0).data<T>() + region * shape[1] * height_ * width_);
  }

  Mode mode_;
  bool half_pixel_;
  int64_t height_;
  int64_t width_;
  int64_t sampling_ratio_;
  float scale_;
};

SARD_OPERATORS(
    {.name = "RoiAlign",
     .since = 10,
     .signature = "X:T1, rois:T1, batch_indices:int64 -> Y:T1",
     .types = {{{"T1", kFloatTypes}}},
     .attributes = "coordinate_transformation_mode:string, mode:string, output_height:int, "
                   "output_width:int, sampling_ratio:int, spatial_scale:float",
     .traits = kWidensHalves,
     .create = make<RoiAlign>})

}  // namespace sard::ops::roi_align_op

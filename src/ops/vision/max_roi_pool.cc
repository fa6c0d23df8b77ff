#include <cmath>

#include "base/work_meter.h"
#include "registry/operator.h"

namespace sard::ops::max_roi_pool_op {

struct Range {
  int64_t begin;
  int64_t end;
};

// The pixels of each bin along one axis, for a region from `low` to `high` inclusive.
template <class T>
Array<Range> split_into_bins(T low, T high, int64_t bins, int64_t size) {
  low = std::round(low);
  const T bin_length = std::max<T>(std::round(high) - low + 1, 1) / static_cast<T>(bins);
  const auto clamped = [&](T pixel) {
    return pixel >= static_cast<T>(size) ? size : pixel > 0 ? static_cast<int64_t>(pixel) : 0;
  };
  Array<Range> ranges(bins);
  for (int64_t bin = 0; bin < bins; ++bin) {
    ranges[bin] = {clamped(low + std::floor(static_cast<T>(bin) * bin_length)),
                   clamped(low + std::ceil(static_cast<T>(bin + 1) * bin_length))};
  }
  return ranges;
}

template <class T>
T largest(const T* plane, int64_t width, Range rows, Range columns) {
  if (rows.begin >= rows.end || columns.begin >= columns.end) return 0;
  T best = plane[rows.begin * width + columns.begin];
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    for (int64_t column = columns.begin; column < columns.end; ++column) {
      best = std::max(best, plane[row * width + column]);
    }
  }
  return best;
}

class MaxRoiPool final : public Operator {
 public:
  explicit MaxRoiPool(const NodeInfo& node)
      : bins_(node.attributes.get_ints("pooled_shape")),
        scale_(node.attributes.get_float("spatial_scale", 1.0F)) {
    SARD_REQUIRE(bins_.size() == 2 && bins_[0] > 0 && bins_[1] > 0,
                 "pooled_shape must be a positive height and width");
  }

  void infer(ShapeContext& context) const override {
    const Dims regions = context.shape(1, 2, "rois");
    SARD_REQUIRE(regions[1].may_be(5), "rois must hold 5 numbers per region");
    context.set_shape(0, {regions[0], context.shape(0, 4, "X")[1], bins_[0], bins_[1]});
  }

  void run(RunContext& context) const override {
    dispatch<float, double>(context.input(0).type(), [&]<class T>() {
      context.threads().for_each(context.input(1).dim(0),
                                 [&](int64_t region, int) { pool<T>(context, region); });
    });
  }

 private:
  template <class T>
  void pool(RunContext& context, int64_t region) const {
    const Shape& shape = context.input(0).shape();
    const T* box = context.input(1).data<T>() + region * 5;
    SARD_REQUIRE(box[0] >= 0 && static_cast<double>(box[0]) < static_cast<double>(shape[0]),
                 "batch index {} is out of range for {} images", box[0], shape[0]);
    const Array<Range> rows = split_into_bins(box[2] * scale_, box[4] * scale_, bins_[0], shape[2]);
    const Array<Range> columns =
        split_into_bins(box[1] * scale_, box[3] * scale_, bins_[1], shape[3]);
    const T* plane =
        context.input(0).data<T>() + static_cast<int64_t>(box[0]) * product(shape, 1, 4);
    T* y = context.output(0).data<T>() + region * shape[1] * bins_[0] * bins_[1];
    WorkMeter meter;
    for (int64_t channel = 0; channel < shape[1]; ++channel, plane += shape[2] * shape[3]) {
      for (const Range down : rows) {
        for (const Range across : columns) {
          meter.add(1 + (down.end - down.begin) * (across.end - across.begin));
          *y++ = largest(plane, shape[3], down, across);
        }
      }
    }
  }

  Ints bins_;
  float scale_;
};

SARD_OPERATORS({.name = "MaxRoiPool",
                .signature = "X:T, rois:T -> Y:T",
                .types = {{{"T", kFloatTypes}}},
                .attributes = "pooled_shape:ints, spatial_scale:float",
                .traits = kWidensHalves,
                .create = make<MaxRoiPool>})

}  // namespace sard::ops::max_roi_pool_op

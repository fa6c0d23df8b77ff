#include "ops/image/resampler.h"

#include <algorithm>

#include "ops/common/element_width.h"

namespace sard::ops {
namespace {

// From this many elements on, a pixel is worth treating as a row.
constexpr int64_t kLongPixel = 16;

// The axes of one pass. Either may be absent; otherwise they are neighbours.
struct AxisPair {
  int rows = -1;
  int columns = -1;
  double growth = 1;
};

// Those that shrink the tensor come first, so that no intermediate is larger than both ends.
std::vector<AxisPair> pair_axes(const ResizedAxes& axes, int64_t channels) {
  std::vector<AxisPair> pairs;
  const auto growth = [&](int axis) {
    return static_cast<double>(axes[axis].output) / static_cast<double>(axes[axis].input);
  };
  for (int axis = axes.rank() - 1; axis >= 0; --axis) {
    if (axes[axis].unchanged()) {
      channels *= axes[axis].input;
    } else if (pairs.empty() && channels < kLongPixel) {
      pairs.push_back({-1, axis, growth(axis)});
    } else if (!pairs.empty() && pairs.back().columns == axis + 1) {
      pairs.back().rows = axis;
      pairs.back().growth *= growth(axis);
    } else {
      pairs.push_back({axis, -1, growth(axis)});
    }
  }
  std::ranges::stable_sort(pairs, {}, &AxisPair::growth);
  return pairs;
}

DType blending_type(DType type) {
  const bool narrow = element_size(type) <= 2 || type == DType::kFloat32;
  return narrow || type == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
}

}  // namespace

void Resampler::plan(DType type, const ResizedAxes& axes, const SamplingOptions& options,
                     int workers) {
  if (workers == workers_ && axes == axes_) return;
  workers_ = 0;  // Planning may fail.
  axes_ = axes;
  passes_.clear();
  const bool nearest = options.interpolation == Interpolation::kNearest;
  compute_ = nearest ? type : blending_type(type);
  const int64_t parts = !nearest && kComplexTypes.contains(type) ? 2 : 1;
  Shape shape;
  for (const ResizedAxis& axis : axes) shape.push_back(axis.input);
  for (const AxisPair& pair : pair_axes(axes, parts)) {
    const int first = pair.rows >= 0 ? pair.rows : pair.columns;
    const int last = std::max(pair.rows, pair.columns);
    passes_.emplace_back(product(shape, 0, first), pair.rows >= 0 ? axes[pair.rows] : ResizedAxis(),
                         pair.columns >= 0 ? axes[pair.columns] : ResizedAxis(),
                         checked_mul(product(shape, last + 1, shape.rank()), parts), compute_,
                         options, workers);
    for (int axis = first; axis <= last; ++axis) shape[axis] = axes[axis].output;
  }
  workers_ = workers;
}

void Resampler::run(const Tensor& input, Tensor& output, Threads threads) const {
  if (passes_.empty()) {
    copy_elements(input.type(), input.bytes(), output.bytes(), input.size());
    return;
  }
  Tensor current = input;
  for (const ResamplePass& pass : std::span(passes_).first(passes_.size() - 1)) {
    Tensor next(compute_, {pass.output_size()});
    pass.run(current, next, threads);
    current = std::move(next);
  }
  passes_.back().run(current, output, threads);
}

void Resampler::extrapolate(const Tensor& value, Tensor& output) const {
  for (int axis = 0; axis < axes_.rank(); ++axis) {
    if (axes_[axis].unchanged()) continue;
    const int64_t inner = product(output.shape(), axis + 1, output.rank());
    for (int64_t position = 0; position < output.dim(axis); ++position) {
      if (!is_outside_input(axes_[axis], position)) continue;
      dispatch_width(output.type(), [&]<class T>() {
        for (int64_t at = position * inner; at < output.size(); at += output.dim(axis) * inner) {
          std::fill_n(output.data<T>() + at, inner, *value.data<T>());
        }
      });
    }
  }
}

}  // namespace sard::ops

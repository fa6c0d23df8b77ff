#include <cmath>
#include <cstring>

#include "base/charges.h"
#include "ops/vision/sampler.h"
#include "registry/operator.h"
#include "tensor/convert.h"

namespace sard::ops::grid_sample_op {

enum class Mode : uint8_t { kLinear, kNearest, kCubic };
enum class Padding : uint8_t { kZeros, kBorder, kReflection };

constexpr int64_t kPointsPerTask = 1024;
constexpr int64_t kOutside = -1;

// Keys' cubic convolution kernel with a = -0.75, for a distance of at most 2.
double cubic_weight(double distance) {
  constexpr double kA = -0.75;
  if (distance <= 1) return ((kA + 2) * distance - (kA + 3)) * distance * distance + 1;
  return kA * (((distance - 5) * distance + 8) * distance - 4);
}

// One spatial axis of the image.
struct Axis {
  int64_t size;
  int64_t stride;
  Padding padding;
  bool align_corners;

  int64_t period() const { return std::max<int64_t>(2 * size - (align_corners ? 2 : 0), 1); }

  // In the grid's own type, which decides the nearest pixel of a point that lies halfway.
  template <class G>
  double position(G normalized) const {
    const auto length = static_cast<G>(size);
    const double x =
        align_corners ? (normalized + 1) / 2 * (length - 1) : ((normalized + 1) * length - 1) / 2;
    return x >= 0 && x <= length - 1 ? x : outer_position(x);
  }

  // Brings a point within the range of integers. The padding applies to each of its taps, later.
  [[gnu::noinline]] double outer_position(double x) const {
    const auto length = static_cast<double>(size);
    // Two periods keep the parity that ties round to.
    if (padding == Padding::kReflection) {
      return std::isfinite(x) ? std::fmod(x, 2 * static_cast<double>(period())) : 0;
    }
    return x > 0 ? std::min<double>(x, length + 3) : x > -4 ? x : -4;
  }

  int64_t offset(int64_t index) const {
    if (index >= 0 && index < size) return index * stride;
    if (padding == Padding::kZeros) return kOutside;
    if (padding == Padding::kBorder) return index < 0 ? 0 : (size - 1) * stride;
    index = (index % period() + period()) % period();
    return (index < size ? index : period() - index - (align_corners ? 0 : 1)) * stride;
  }

  template <class T>
  void find_taps(double x, Mode mode, AxisTaps<T>& taps) const {
    auto below = static_cast<int64_t>(x);
    if (static_cast<double>(below) > x) --below;
    const double fraction = x - static_cast<double>(below);
    const auto add = [&](int step, double weight) {
      const int64_t pixel = offset(below + step);
      if (pixel != kOutside) taps.add(pixel, static_cast<T>(weight));
    };
    taps.count = 0;
    if (mode == Mode::kLinear) {
      add(0, 1 - fraction);
      add(1, fraction);
    } else {
      for (int step = -1; step <= 2; ++step) add(step, cubic_weight(std::abs(fraction - step)));
    }
  }
};

// Consecutive points of one image.
struct Piece {
  const AxisList<Axis>& axes;
  const Tensor& grid;
  int64_t image;
  int64_t first;
  int64_t count;
  int64_t points;  // of a whole image

  // The grid lists the innermost axis first.
  [[gnu::always_inline]] double position(int64_t point, int axis) const {
    const int64_t at = (image * points + first + point + 1) * axes.rank() - 1 - axis;
    return grid.type() == DType::kFloat32 ? axes[axis].position(grid.data<float>()[at])
                                          : axes[axis].position(grid.data<double>()[at]);
  }
};

template <class T>
void copy_nearest(const Piece& piece, const Tensor& input, Tensor& output) {
  std::array<int64_t, kPointsPerTask> offsets{};
  for (int64_t point = 0; point < piece.count; ++point) {
    for (int axis = 0; axis < piece.axes.rank() && offsets[point] != kOutside; ++axis) {
      const int64_t offset = piece.axes[axis].offset(std::llrint(piece.position(point, axis)));
      offsets[point] = offset == kOutside ? kOutside : offsets[point] + offset;
    }
  }
  const int64_t channels = input.dim(1);
  const int64_t plane = input.size() / input.dim(0) / channels;
  for (int64_t index = piece.image * channels; index < (piece.image + 1) * channels; ++index) {
    const T* x = input.data<T>() + index * plane;
    T* y = output.data<T>() + index * piece.points + piece.first;
    for (int64_t point = 0; point < piece.count; ++point) {
      y[point] = offsets[point] == kOutside ? T{} : x[offsets[point]];
    }
  }
}

// The common case, a point between four pixels of a plane, which needs no padding.
template <class T>
bool add_inner_point(const Axis& down, double y, const Axis& across, double x,
                     Sampler<T>& sampler) {
  if (!(y >= 0 && y < static_cast<double>(down.size - 1) && x >= 0 &&
        x < static_cast<double>(across.size - 1)))
    return false;
  const auto row = static_cast<int64_t>(y);
  const auto column = static_cast<int64_t>(x);
  const auto lower = static_cast<T>(y - static_cast<double>(row));
  const auto right = static_cast<T>(x - static_cast<double>(column));
  const int64_t corner = row * down.stride + column * across.stride;
  sampler.add_four({{{corner, (1 - lower) * (1 - right)},
                     {corner + across.stride, (1 - lower) * right},
                     {corner + down.stride, lower * (1 - right)},
                     {corner + down.stride + across.stride, lower * right}}});
  return true;
}

// An element is `parts` numbers of type T, which are interpolated one by one.
template <class T>
void interpolate(const Piece& piece, Mode mode, int64_t parts, const Tensor& input,
                 Tensor& output) {
  const int64_t channels = input.dim(1);
  const int64_t plane = input.size() / input.dim(0) / channels * parts;
  const int64_t start = (piece.image * channels * piece.points + piece.first) * parts;
  std::array<AxisTaps<T>, kMaxRank> taps;
  const bool bilinear = mode == Mode::kLinear && piece.axes.rank() == 2;
  for (int64_t part = 0; part < parts; ++part) {
    Sampler<T> sampler({input.data<T>() + piece.image * channels * plane + part, plane, channels,
                        output.data<T>() + start + part, piece.points * parts, parts});
    for (int64_t point = 0; point < piece.count; ++point) {
      if (!bilinear || !add_inner_point(piece.axes[0], piece.position(point, 0), piece.axes[1],
                                        piece.position(point, 1), sampler)) {
        for (int axis = 0; axis < piece.axes.rank(); ++axis) {
          piece.axes[axis].find_taps(piece.position(point, axis), mode, taps[axis]);
        }
        sampler.add_combinations({taps.data(), static_cast<size_t>(piece.axes.rank())});
      }
      sampler.end_point();
    }
    sampler.flush();
  }
}

class GridSample final : public Operator {
 public:
  explicit GridSample(const NodeInfo& node)
      : mode_(node.opset < 20
                  ? node.attributes.get_choice<Mode>("mode", {"bilinear", "nearest", "bicubic"})
                  : node.attributes.get_choice<Mode>("mode", {"linear", "nearest", "cubic"})),
        padding_(
            node.attributes.get_choice<Padding>("padding_mode", {"zeros", "border", "reflection"})),
        align_corners_(node.attributes.get_flag("align_corners")) {
    SARD_REQUIRE(mode_ == Mode::kNearest || node.input_type(0) != DType::kString,
                 "strings can only be sampled in the mode 'nearest'");
  }

  void infer(ShapeContext& context) const override {
    const Dims image = context.shape(0);
    SARD_REQUIRE(image.rank() >= 3, "X must have a batch, a channel and a spatial axis");
    const Dims grid = context.shape(1, image.rank(), "grid");
    SARD_REQUIRE(grid.back().may_be(image.rank() - 2), "grid must hold {} coordinates per point",
                 image.rank() - 2);
    Dims shape = {unify(image[0], grid[0], "the batch sizes of X and grid"), image[1]};
    shape.append(grid.slice(1, grid.rank() - 1));
    context.set_shape(0, shape);
  }

  void run(RunContext& context) const override {
    const Tensor& input = context.input(0);
    Tensor& output = context.output(0);
    SARD_REQUIRE(input.size() > 0, "X has no pixels to sample");
    if (mode_ == Mode::kNearest || (kFloatTypes | kComplexTypes).contains(input.type())) {
      return sample(input, context.input(1), output, context.threads());
    }
    Tensor wide(DType::kFloat64, output.shape());
    sample(converted(input, wide.type()), context.input(1), wide, context.threads());
    convert_elements(wide.type(), wide.bytes(), output.type(), output.bytes(), output.size());
  }

 private:
  void sample(const Tensor& input, const Tensor& grid, Tensor& output, Threads threads) const {
    const int64_t parts = mode_ != Mode::kNearest && kComplexTypes.contains(input.type()) ? 2 : 1;
    const Shape strides = contiguous_strides(input.shape());
    AxisList<Axis> axes;
    for (int axis = 2; axis < input.rank(); ++axis) {
      axes.push_back({input.dim(axis), strides[axis] * parts, padding_, align_corners_});
    }
    const int64_t points = product(output.shape(), 2, output.rank());
    const int64_t pieces = ceil_div(points, kPointsPerTask);
    const int64_t width = element_size(input.type()) / parts;
    threads.for_each(input.dim(0) * pieces, [&](int64_t task, int) {
      const int64_t first = task % pieces * kPointsPerTask;
      const Piece piece = {
          axes, grid, task / pieces, first, std::min(kPointsPerTask, points - first), points};
      if (mode_ != Mode::kNearest) {
        return (width == 4 ? interpolate<float> : interpolate<double>)(piece, mode_, parts, input,
                                                                       output);
      }
      if (input.type() == DType::kString) return copy_nearest<ChargedText>(piece, input, output);
      switch (width) {
        case 1: return copy_nearest<uint8_t>(piece, input, output);
        case 2: return copy_nearest<uint16_t>(piece, input, output);
        case 4: return copy_nearest<uint32_t>(piece, input, output);
        case 8: return copy_nearest<uint64_t>(piece, input, output);
        default: return copy_nearest<std::complex<double>>(piece, input, output);
      }
    });
  }

  Mode mode_;
  Padding padding_;
  bool align_corners_;
};

SARD_OPERATORS({.name = "GridSample",
                .since = 16,
                .signature = "X:T1, grid:T2 -> Y:T1",
                .types = {{{"T1", kNumberTypes | kComplexTypes | DType::kBool | DType::kString},
                           {"T2", kFloatTypes}}},
                .attributes = "align_corners:int, mode:string, padding_mode:string",
                .traits = kWidensHalves,
                .create = make<GridSample>})

}  // namespace sard::ops::grid_sample_op

#include "ops/quantization/scale_layout.h"

#include <algorithm>

#include "tensor/convert.h"

namespace sard::ops {

Granularity::Granularity(const NodeInfo& node)
    : axis(node.attributes.get_int("axis", 1)),
      block_size(node.attributes.get_int("block_size", 0)) {
  SARD_REQUIRE(block_size >= 0, "block_size must not be negative, but is {}", block_size);
}

void Granularity::infer(ShapeContext& context) const {
  const Dims data = context.shape(0);
  context.set_shape(0, data);
  const Dims scales = context.shape(1);
  const bool may_be_single = product(scales).may_be(1);
  if (context.has_input(2)) {
    const Dims zero_points = context.shape(2);
    SARD_REQUIRE(
        may_be_equal(scales, zero_points) || (may_be_single && product(zero_points).may_be(1)),
        "the zero point must have the scale's shape {}, but has {}", scales, zero_points);
  }
  if (may_be_single) return;
  const int position = normalize_axis(axis, data.rank());
  Dims expected = {data[position]};
  if (block_size > 0) {
    expected = data;
    expected[position] =
        data[position].known() ? ceil_div(data[position].value(), block_size) : Dim();
  }
  SARD_REQUIRE(
      may_be_equal(scales, expected),
      "for data of shape {}, axis {} and block_size {}, the scale must have one element or "
      "shape {}, but has shape {}",
      data, axis, block_size, expected, scales);
}

void ScaleLayout::prepare(PrepareContext& context, const Granularity& granularity) {
  const Tensor& data = context.input(0);
  const int64_t count = context.input(1).size();
  lines_ = count == 1 ? Lines{1, 1, data.size()} : Lines::along(data.shape(), granularity.axis);
  block_size_ = count == 1 ? 0 : std::min(granularity.block_size, lines_.length);
  scales_ = context.reserve<float>(context.input(1).type() == DType::kFloat32 ? 0 : count);
  zero_points_ = context.reserve<float>(count);
}

void ScaleLayout::for_each_run(RunContext& context,
                               FunctionRef<void(const ScaledRun&)> body) const {
  const Tensor& given = context.input(1);
  const float* scales = given.data<float>();
  if (given.type() != DType::kFloat32) {
    scales = context.scratch(scales_);
    convert_elements(given.type(), given.bytes(), DType::kFloat32, context.scratch(scales_),
                     given.size());
  }
  float* zero_points = context.scratch(zero_points_);
  if (const Tensor* points = context.optional_input(2)) {
    convert_elements(points->type(), points->bytes(), DType::kFloat32, zero_points, given.size());
  } else {
    std::fill_n(zero_points, given.size(), 0.0F);
  }
  context.threads().for_range(
      context.input(0).size(), kStreamingGrain,
      [&](int64_t first, int64_t last) { walk(first, last, scales, zero_points, body); });
}

// The elements from `position` on whose parameters are the same, or follow each other.
ScaleLayout::Stretch ScaleLayout::stretch_at(int64_t position) const {
  const auto [outer, length, inner] = lines_;
  const int64_t column = position % inner;
  const int64_t row = position / inner % length;
  if (block_size_ == 0) return {inner == 1 ? length - row : inner - column, row, inner != 1};
  const int64_t block =
      position / inner / length * ceil_div(length, block_size_) + row / block_size_;
  if (inner != 1) return {inner - column, block * inner + column, false};
  return {std::min(block_size_ - row % block_size_, length - row), block, true};
}

void ScaleLayout::walk(int64_t first, int64_t last, const float* scales, const float* zero_points,
                       FunctionRef<void(const ScaledRun&)> body) const {
  // Shorter stretches are joined, with their parameters spelled out.
  constexpr int64_t kLongStretch = 96;
  constexpr int64_t kMost = ScaledRun::kMostVarying;
  std::array<float, kMost> joined_scales;
  std::array<float, kMost> joined_points;
  int64_t joined = 0;
  const auto flush = [&] {
    if (joined > 0)
      body({first - joined, joined, false, joined_scales.data(), joined_points.data()});
    joined = 0;
  };
  while (first < last) {
    auto [count, parameter, shared] = stretch_at(first);
    count = std::min({count, last - first, shared ? count : kMost});
    if (count >= kLongStretch || joined + count > kMost) flush();
    if (count >= kLongStretch) {
      body({first, count, shared, scales + parameter, zero_points + parameter});
    } else if (shared) {
      std::fill_n(&joined_scales[joined], count, float{scales[parameter]});
      std::fill_n(&joined_points[joined], count, float{zero_points[parameter]});
    } else {
      std::copy_n(scales + parameter, count, &joined_scales[joined]);
      std::copy_n(zero_points + parameter, count, &joined_points[joined]);
    }
    if (count < kLongStretch) joined += count;
    first += count;
  }
  flush();
}

}  // namespace sard::ops

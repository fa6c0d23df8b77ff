#include "ops/low_bit/low_bit_weights.h"

#include "ops/low_bit/packed_levels.h"

namespace sard::ops {
namespace {

int64_t zero_point_bytes(const kernels::LowBitShape& shape) {
  return ceil_div(checked_mul(shape.blocks(), shape.bits), 8);
}

Array<float> unpack_zero_points(const kernels::LowBitShape& shape, const uint8_t* bytes) {
  const int64_t blocks = shape.blocks();
  const Array<float> points(shape.columns * blocks);
  for (int64_t column = 0; column < shape.columns; ++column, bytes += zero_point_bytes(shape)) {
    for (int64_t block = 0; block < blocks; ++block)
      points[column * blocks + block] = static_cast<float>(read_level(bytes, block, shape.bits));
  }
  return points;
}

bool is_regrouped(const kernels::LowBitShape& shape, const int32_t* groups) {
  bool moves = false;
  for (int64_t row = 0; row < shape.depth; ++row) {
    SARD_REQUIRE(groups[row] >= 0 && groups[row] < shape.blocks(),
                 "g_idx has {}, but there are {} blocks", groups[row], shape.blocks());
    moves |= groups[row] != row / shape.block_size;
  }
  return moves;
}

}  // namespace

void require_weight_shapes(const kernels::LowBitShape& shape,
                           const WeightParts<std::optional<Dims>>& parts, bool packs_zero_points) {
  // Older files have these flattened.
  const auto require_size = [](const std::optional<Dims>& given, const Dims& expected,
                               std::string_view name) {
    SARD_REQUIRE(!given || product(*given).may_be(product(expected)),
                 "{} must have shape {}, but has {}", name, expected, *given);
  };
  const int64_t blocks = shape.blocks();
  require_size(parts.levels, {shape.columns, blocks, shape.block_bytes()}, "B");
  require_size(parts.scales, {shape.columns, blocks}, "scales");
  require_size(parts.zero_points,
               {shape.columns, packs_zero_points ? zero_point_bytes(shape) : blocks},
               "zero_points");
  if (parts.groups && !product(*parts.groups).may_be(shape.padded_depth()))
    require_size(parts.groups, {shape.depth}, "g_idx");
}

void require_weight_shapes(const kernels::LowBitShape& shape,
                           const WeightParts<const Tensor*>& parts) {
  const auto dims = [](const Tensor* part) {
    return part != nullptr ? std::optional(to_dims(part->shape())) : std::nullopt;
  };
  require_weight_shapes(
      shape, {dims(parts.levels), dims(parts.scales), dims(parts.zero_points), dims(parts.groups)},
      parts.zero_points != nullptr && parts.zero_points->type() == DType::kUint8);
}

kernels::LowBitSource low_bit_source(const kernels::LowBitShape& shape,
                                     const WeightParts<const Tensor*>& parts,
                                     Array<float>& unpacked) {
  kernels::LowBitSource source = {shape, parts.levels->data<uint8_t>(), parts.scales->data<float>(),
                                  nullptr};
  if (parts.zero_points != nullptr && parts.zero_points->type() == DType::kUint8) {
    unpacked = unpack_zero_points(shape, parts.zero_points->data<uint8_t>());
    source.zero_points = unpacked.data();
  } else if (parts.zero_points != nullptr) {
    source.zero_points = parts.zero_points->data<float>();
  }
  return source;
}

LowBitWeights::LowBitWeights(const kernels::LowBitShape& shape,
                             const WeightParts<const Tensor*>& parts, Precision precision)
    : depth_(shape.depth) {
  Array<float> unpacked;
  const kernels::LowBitSource source = low_bit_source(shape, parts, unpacked);
  if (parts.groups != nullptr && is_regrouped(shape, parts.groups->data<int32_t>())) {
    regroup(source, parts.groups->data<int32_t>(), precision);
  } else {
    matrix_ = prepack(source, precision);
  }
}

void LowBitWeights::regroup(const kernels::LowBitSource& source, const int32_t* groups,
                            Precision precision) {
  const int64_t size = source.shape.block_size;
  const int64_t old_blocks = source.shape.blocks();
  const Array<int64_t> group_of_block(2 * old_blocks);
  const Array<int64_t> next_place(old_blocks, 0);
  places_ = Array<int64_t>(depth_);
  int64_t blocks = 0;
  for (int64_t row = 0; row < depth_; ++row) {
    int64_t& place = next_place[groups[row]];
    if (place % size == 0) {
      group_of_block[blocks] = groups[row];
      place = blocks++ * size;
    }
    places_[row] = place++;
  }
  kernels::LowBitShape shape = source.shape;
  shape.depth = blocks * size;
  const Array<uint8_t> levels(shape.columns * blocks * shape.block_bytes(), 0);
  for (int64_t column = 0; column < shape.columns; ++column) {
    const uint8_t* from = source.levels + column * old_blocks * shape.block_bytes();
    uint8_t* to = levels.data() + column * blocks * shape.block_bytes();
    for (int64_t row = 0; row < depth_; ++row)
      write_level(to, places_[row], shape.bits, read_level(from, row, shape.bits));
  }
  const auto follow = [&](const float* parameters) {
    if (parameters == nullptr) return Array<float>();
    const Array<float> moved(shape.columns * blocks);
    for (int64_t at = 0; at < moved.size(); ++at)
      moved[at] = parameters[at / blocks * old_blocks + group_of_block[at % blocks]];
    return moved;
  };
  matrix_ = prepack(kernels::LowBitSource{shape, levels.data(), follow(source.scales).data(),
                                          follow(source.zero_points).data()},
                    precision);
}

void LowBitWeights::multiply(const float* a, int64_t rows, float* c,
                             const kernels::Epilogue& epilogue, Threads threads,
                             std::byte* scratch) const {
  Array<float> sorted;
  if (!places_.empty()) {
    sorted = Array<float>(checked_mul(rows, matrix_.depth), 0);
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t at = 0; at < depth_; ++at)
        sorted[row * matrix_.depth + places_[at]] = a[row * depth_ + at];
    }
    a = sorted.data();
  }
  gemm(a, matrix_.depth, rows, matrix_, c, matrix_.columns, epilogue, threads, scratch);
}

}  // namespace sard::ops

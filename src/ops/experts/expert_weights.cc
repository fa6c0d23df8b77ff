#include "ops/experts/expert_weights.h"

#include <bit>

#include "kernels/gemm/low_bit.h"
#include "ops/low_bit/packed_levels.h"

namespace sard::ops {
namespace {

// Unlike read_level, this takes widths that straddle bytes.
int read_bits(const uint8_t* bytes, int64_t index, int64_t bits) {
  const int64_t first = index * bits;
  const int pair = bytes[first / 8] | bytes[(first + bits - 1) / 8] << 8;
  return pair >> first % 8 & ((1 << bits) - 1);
}

// The kernel's blocks are a power of two long, and its levels have 2, 4 or 8 bits.
kernels::LowBitShape kernel_shape(const ExpertLayer& layer) {
  const int64_t size = layer.block_size > 0
                           ? layer.block_size
                           : std::clamp<int64_t>(layer.depth & -layer.depth, 16, 128);
  return {layer.depth, layer.columns, size, static_cast<int>(std::bit_ceil<uint64_t>(layer.bits))};
}

int64_t scales_in_column(const ExpertLayer& layer) {
  return layer.block_size > 0 ? ceil_div(layer.depth, layer.block_size) : 1;
}

// They are packed along the last axis of the scales.
int64_t zero_point_bytes(const ExpertLayer& layer) {
  if (layer.block_size == 0) return ceil_div(layer.columns * layer.bits, 8);
  return layer.columns * ceil_div(scales_in_column(layer) * layer.bits, 8);
}

kernels::PackedMatrix pack_levels(const ExpertLayer& layer, const uint8_t* levels,
                                  const float* scales, const uint8_t* zero_points,
                                  Precision precision) {
  const kernels::LowBitShape shape = kernel_shape(layer);
  const int64_t blocks = shape.blocks();
  const bool fits = shape.bits == layer.bits && shape.padded_depth() == layer.depth;
  const Array<uint8_t> padded(fits ? 0 : checked_mul(shape.columns, blocks, shape.block_bytes()),
                              0);
  for (int64_t at = 0; !fits && at < layer.columns * layer.depth; ++at) {
    write_level(padded.data(), at / layer.depth * shape.padded_depth() + at % layer.depth,
                shape.bits, read_bits(levels, at, layer.bits));
  }
  const Array<float> each_scale(shape.columns * blocks);
  const bool is_centred = zero_points == nullptr && shape.bits == layer.bits;
  const Array<float> each_zero(is_centred ? 0 : each_scale.size(),
                               static_cast<float>(1 << (layer.bits - 1)));
  for (int64_t at = 0; at < each_scale.size(); ++at) {
    const int64_t column = at / blocks;
    each_scale[at] = scales[layer.block_size > 0 ? at : column];
    if (zero_points == nullptr) continue;
    each_zero[at] = static_cast<float>(
        layer.block_size > 0
            ? read_bits(zero_points + column * (zero_point_bytes(layer) / layer.columns),
                        at % blocks, layer.bits)
            : read_bits(zero_points, column, layer.bits));
  }
  return prepack(kernels::LowBitSource{shape, fits ? levels : padded.data(), each_scale.data(),
                                       is_centred ? nullptr : each_zero.data()},
                 precision);
}

}  // namespace

std::vector<kernels::PackedMatrix> pack_experts(const ExpertLayer& layer, const Tensor& weights,
                                                const Tensor* scales, const Tensor* zero_points,
                                                Precision precision) {
  const auto require_size = [&](const Tensor* tensor, int64_t each, std::string_view what) {
    SARD_REQUIRE(tensor == nullptr || tensor->size() == checked_mul(layer.experts, each),
                 "{} of shape {} do not suit {} experts with {} inputs and {} outputs", what,
                 tensor->shape(), layer.experts, layer.depth, layer.columns);
  };
  SARD_REQUIRE(layer.bits == 0 || (scales != nullptr && layer.depth * layer.bits % 8 == 0),
               "quantized experts need scales, and rows of whole bytes");
  const int64_t size =
      checked_mul(layer.columns, layer.bits > 0 ? layer.depth * layer.bits / 8 : layer.depth);
  const int64_t scale_count = checked_mul(layer.columns, scales_in_column(layer));
  require_size(&weights, size, "weights");
  require_size(scales, scale_count, "scales");
  require_size(zero_points, zero_point_bytes(layer), "zero points");
  std::vector<kernels::PackedMatrix> packed;
  for (int64_t expert = 0; expert < layer.experts; ++expert) {
    packed.push_back(layer.bits == 0
                         ? prepack(kernels::MatrixView::dense(weights.data<float>() + expert * size,
                                                              layer.columns, layer.depth)
                                       .transposed(),
                                   precision)
                         : pack_levels(layer, weights.data<uint8_t>() + expert * size,
                                       scales->data<float>() + expert * scale_count,
                                       zero_points != nullptr ? zero_points->data<uint8_t>() +
                                                                    expert * zero_point_bytes(layer)
                                                              : nullptr,
                                       precision));
  }
  return packed;
}

}  // namespace sard::ops

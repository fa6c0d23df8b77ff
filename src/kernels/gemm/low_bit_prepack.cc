// Rearranges a matrix of low-bit elements into panels.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

#include "kernels/gemm/low_bit_microkernel.h"
#include "kernels/movement/transpose.h"
#include "tensor/convert.h"

namespace sard::kernels {
namespace {

// One number for each column and block, in the narrowest format that holds all of them.
struct Parameters {
  ParameterFormat format = ParameterFormat::kAbsent;
  Tensor elements;

  int64_t element_bytes() const {
    return format == ParameterFormat::kAbsent ? 0 : element_size(elements.type());
  }
};

Parameters narrowest(const float* numbers, int64_t count) {
  const Tensor wide = Tensor::borrow(DType::kFloat32, {count}, numbers);
  if (std::ranges::all_of(wide.elements<float>(), [](float x) { return std::isfinite(x); })) {
    for (const auto& [format, type] : {std::pair(ParameterFormat::kBfloat16, DType::kBfloat16),
                                       {ParameterFormat::kFloat16, DType::kFloat16}}) {
      const Tensor narrow = converted(wide, type);
      if (identical(converted(narrow, DType::kFloat32), wide)) return {format, narrow};
    }
  }
  return {ParameterFormat::kFloat32, wide};
}

Parameters zero_points_of(const LowBitSource& source, int64_t count) {
  const auto is_middle = [&](float x) {
    return x == static_cast<float>(source.shape.middle_level());
  };
  if (source.zero_points == nullptr ||
      std::all_of(source.zero_points, source.zero_points + count, is_middle)) {
    return {};
  }
  return narrowest(source.zero_points, count);
}

// Exchanges the bits under the mask with those that are `distance` above them.
constexpr uint32_t swap_bits(uint32_t word, uint32_t mask, int distance) {
  const uint32_t change = (word ^ word >> distance) & mask;
  return word ^ change ^ change << distance;
}

// From low bits first to the order of level_shift().
template <int kBits>
void interleave_levels(uint32_t* words, int64_t count) {
  // A fixed length lets the compiler use vectors. A row of a panel is a multiple of it.
  constexpr int64_t kGroup = 4;
  for (uint32_t* group = words; group < words + count; group += kGroup) {
    for (int64_t at = 0; at < kGroup; ++at) {
      group[at] = kBits == 4 ? swap_bits(swap_bits(group[at], 0x0000FF00, 8), 0x00F000F0, 4)
                             : swap_bits(swap_bits(group[at], 0x00CC00CC, 6), 0x0000F0F0, 12);
    }
  }
}

}  // namespace

PackedMatrix pack_low_bit(const LowBitSource& source, const Microkernel& kernel) {
  const LowBitShape& shape = source.shape;
  const int64_t width = kernel.panel_width;
  const int64_t blocks = shape.blocks();
  const int64_t count = checked_mul(shape.columns, blocks);
  if (count == 0) return view_float_panels(nullptr, shape.depth, shape.columns);
  const Parameters scales = narrowest(source.scales, count);
  const Parameters zeros = zero_points_of(source, count);
  LowBitLayout layout = {shape, scales.format, zeros.format,
                         checked_mul(shape.block_bytes(), width)};
  layout.zero_offset = layout.scale_offset + scales.element_bytes() * width;
  layout.record_bytes = layout.zero_offset + zeros.element_bytes() * width;
  const int64_t panel_bytes = checked_mul(layout.record_bytes, blocks);
  PackedMatrix packed = allocate_panels(kernel, shape.depth, shape.columns, panel_bytes);
  packed.parameters = Array<std::byte>(sizeof(layout));
  std::memcpy(packed.parameters.data(), &layout, sizeof(layout));

  const int64_t words = shape.block_bytes() / 4;
  const Array<uint32_t> rows(blocks * words * width, 0);
  for (int64_t first = 0; first < shape.columns; first += width) {
    std::byte* panel = packed.storage.data() + first / width * panel_bytes;
    const int64_t columns = std::min(width, shape.columns - first);
    if (columns < width) std::memset(panel, 0, panel_bytes);
    transpose_2d(source.levels + first * blocks * shape.block_bytes(), blocks * words, rows.data(),
                 width, columns, blocks * words, sizeof(uint32_t));
    if (shape.bits == 4) interleave_levels<4>(rows.data(), rows.size());
    if (shape.bits == 2) interleave_levels<2>(rows.data(), rows.size());
    for (int64_t block = 0; block < blocks; ++block) {
      std::memcpy(panel + block * layout.record_bytes, rows.data() + block * words * width,
                  layout.scale_offset);
    }
    const auto place = [&](const Parameters& parameters, int64_t offset) {
      const int64_t size = parameters.element_bytes();
      if (size == 0) return;
      transpose_2d(parameters.elements.bytes() + first * blocks * size, blocks, panel + offset,
                   layout.record_bytes / size, columns, blocks, size);
    };
    place(scales, layout.scale_offset);
    place(zeros, layout.zero_offset);
  }
  return packed;
}

}  // namespace sard::kernels

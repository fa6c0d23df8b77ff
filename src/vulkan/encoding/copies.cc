#include "vulkan/encoding/copies.h"

#include "tensor/permuted.h"

namespace sard::vulkan {
namespace {

std::vector<Copy::Axis> merged(const std::vector<Copy::Axis>& axes) {
  std::vector<Copy::Axis> result;
  for (Copy::Axis axis : axes) {
    if (axis.size == 1) continue;
    if (!result.empty() && result.back().from_stride == axis.size * axis.from_stride &&
        result.back().to_stride == axis.size * axis.to_stride) {
      axis.size *= result.back().size;
      result.pop_back();
    }
    result.push_back(axis);
  }
  if (result.empty()) result.push_back({1, 1, 1});
  return result;
}

// The words that one side of a copy touches, from where a binding can start.
Part reach(const Copy& copy, int64_t offset, int64_t Copy::Axis::*stride, int64_t alignment) {
  int64_t low = offset;
  int64_t high = offset;
  for (const Copy::Axis& axis : copy.axes)
    (axis.*stride < 0 ? low : high) += (axis.size - 1) * (axis.*stride);
  low -= low % alignment;
  return {low, high + 1 - low};
}

bool moves_vectors(const Copy& copy) {
  const Copy::Axis& inner = copy.axes.back();
  int64_t all = inner.size | copy.from_offset | copy.to_offset;
  for (const Copy::Axis& axis : std::span(copy.axes).first(copy.axes.size() - 1))
    all |= axis.from_stride | axis.to_stride;
  return inner.from_stride == 1 && inner.to_stride == 1 && all % 4 == 0;
}

Copy into_contiguous(const Shape& sizes, const Shape& from_strides) {
  const Shape to_strides = contiguous_strides(sizes);
  Copy copy;
  for (int axis = 0; axis < sizes.rank(); ++axis)
    copy.axes.push_back({sizes[axis], from_strides[axis], to_strides[axis]});
  return copy;
}

void encode_halves(Encoder& encoder, Span from, Span to, Copy copy) {
  Copy::Axis& widest = *std::ranges::max_element(copy.axes, {}, [](const Copy::Axis& axis) {
    return (axis.size - 1) * std::max(std::abs(axis.from_stride), axis.to_stride);
  });
  const int64_t rest = widest.size / 2;
  widest.size -= rest;
  encode_copy(encoder, from, to, copy);
  copy.from_offset += widest.size * widest.from_stride;
  copy.to_offset += widest.size * widest.to_stride;
  widest.size = rest;
  encode_copy(encoder, from, to, copy);
}

}  // namespace

void encode_copy(Encoder& encoder, Span from, Span to, Copy copy) {
  if (std::ranges::any_of(copy.axes, [](const Copy::Axis& axis) { return axis.size == 0; })) return;
  copy.axes = merged(copy.axes);
  if (copy.axes.size() > codes::kCopyAxes) throw Unfit{"it moves elements along too many axes"};
  const Limits& limits = encoder.limits();
  const Part read = reach(copy, copy.from_offset, &Copy::Axis::from_stride, limits.alignment_words);
  const Part written = reach(copy, copy.to_offset, &Copy::Axis::to_stride, limits.alignment_words);
  if (std::max(read.count, written.count) > limits.binding_words)
    return encode_halves(encoder, from, to, std::move(copy));

  const int64_t unit = moves_vectors(copy) ? 4 : 1;
  if (unit == 4) copy.axes.back() = {copy.axes.back().size / 4, 4, 4};
  int64_t count = 1;
  for (const Copy::Axis& axis : copy.axes) count *= axis.size;
  std::vector<Word> parameters = {count, (copy.from_offset - read.first) / unit,
                                  (copy.to_offset - written.first) / unit};
  for (auto axis = copy.axes.rbegin(); axis != copy.axes.rend(); ++axis)
    parameters.insert(parameters.end(),
                      {axis->size, axis->from_stride / unit, axis->to_stride / unit});
  encoder.launch({.shader = "copy",
                  .constants = {copy.axes.size(), unit == 4},
                  .parameters = std::move(parameters),
                  .bindings = {written.of(to, 1), read.of(from, 1)},
                  .groups = groups_for(count)});
}

void encode_transpose(Encoder& encoder, Span from, Span to, const Shape& shape,
                      const Shape& order) {
  encode_copy(encoder, from, to,
              into_contiguous(permuted(shape, order), permuted(contiguous_strides(shape), order)));
}

Span expanded(Encoder& encoder, Span from, const Shape& shape, const Shape& full) {
  const Span to = encoder.temporary(product(full));
  encode_copy(encoder, from, to, into_contiguous(full, broadcast_strides(shape, full.rank())));
  return to;
}

}  // namespace sard::vulkan

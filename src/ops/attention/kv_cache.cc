#include "ops/attention/kv_cache.h"

#include <cstring>

#include "kernels/elementwise/cast.h"
#include "kernels/elementwise/elementwise.h"

namespace sard::ops {

KvCache::KvCache(PrepareContext& context, size_t past_input, size_t present_output, DType type,
                 const Shape& shape)
    : past_input_(past_input), present_output_(present_output), type_(type), shape_(shape) {
  if (!context.has_output(present_output))
    memory_ = context.reserve<std::byte>(checked_mul(product(shape), element_size(type)));
}

std::byte* KvCache::bytes(const RunContext& context) const {
  Tensor* present = context.optional_output(present_output_);
  return present != nullptr ? present->bytes() : context.scratch(memory_);
}

Tensor KvCache::tensor(const RunContext& context) const {
  return Tensor::borrow(type_, shape_, bytes(context));
}

void KvCache::append(const RunContext& context, int64_t batch, int64_t head, Length length,
                     TokenWriter write) const {
  const int64_t row_bytes = shape_[3] * element_size(type_);
  if (row_bytes == 0) return;
  const int64_t index = batch * shape_[1] + head;
  const Tensor* past = context.optional_input(past_input_);
  const bool is_in_place = past != nullptr && past->size() > 0 && past->bytes() == bytes(context);
  std::byte* row = bytes(context) + index * shape_[2] * row_bytes;
  std::byte* const end = row + shape_[2] * row_bytes;
  if (past != nullptr && !is_in_place)
    std::copy_n(past->bytes() + index * past->dim(2) * row_bytes, length.past * row_bytes, row);
  row += length.past * row_bytes;
  for (int64_t token = 0; token < length.fresh; ++token, row += row_bytes) write(token, row);
  if (!is_in_place) std::fill(row, end, std::byte{0});
}

Heads Projection::plan(PrepareContext& context, size_t past_input, size_t present_output,
                       bool is_buffer) {
  past = context.has_input(past_input) ? context.input(past_input).dim(2) : 0;
  type = context.input(input).type();
  if (past == 0 && !bias_offset && !context.has_output(present_output)) return fresh;
  if (context.has_input(past_input)) type = context.input(past_input).type();
  Shape joined = fresh.shape;
  joined[2] = is_buffer ? past : past + joined[2];
  cache.emplace(context, past_input, present_output, type, joined);
  return {joined};
}

Tensor Projection::tensor(const RunContext& context) const {
  if (cache) return cache->tensor(context);
  const Tensor& whole = context.input(input);
  return whole.size() > 0 ? whole.part(offset, {whole.size() - offset}) : whole;
}

void Projection::fill(const RunContext& context, int64_t batch, int64_t head, int64_t kept,
                      const Tensor* bias) const {
  if (!cache) return;
  const Tensor& source = context.input(input);
  const int64_t depth = fresh.shape[3];
  const int64_t width = element_size(source.type());
  cache->append(context, batch, head, {kept, fresh.shape[2]}, [&](int64_t token, void* row) {
    const int64_t at = offset + fresh.strides.offset(batch, head, token);
    if (!bias_offset && type == source.type()) {
      std::memcpy(row, source.bytes() + at * width, depth * width);
      return;
    }
    std::array<float, 128> sums;
    for (int64_t first = 0; first < depth; first += std::ssize(sums)) {
      const int64_t count = std::min<int64_t>(depth - first, std::ssize(sums));
      const float* wide = source.data<float>() + at + first;
      if (bias_offset) {
        float* sum = type == DType::kFloat32 ? static_cast<float*>(row) + first : sums.data();
        kernels::apply_binary(kernels::Binary::kAdd, wide,
                              bias->data<float>() + *bias_offset + head * depth + first, sum,
                              count);
        wide = sum;
      }
      if (type != DType::kFloat32)
        kernels::convert_halves(DType::kFloat32, wide, type, static_cast<uint16_t*>(row) + first,
                                count);
    }
  });
}

Dim infer_growing_caches(ShapeContext& context, size_t past_input, size_t present_output,
                         const Dim& batch, const Dims& key, const Dims& value, bool are_buffers) {
  const bool has_past = context.has_input(past_input);
  const Dim past = has_past ? context.shape(past_input, 4, "past_key")[2] : 0;
  const Dim length = are_buffers ? past : past + key[2];
  for (const size_t part : {0, 1}) {
    const std::string_view name = part == 0 ? "past_key" : "past_value";
    const Dims expected = {batch, key[1], past, (part == 0 ? key : value)[3]};
    SARD_REQUIRE(!has_past || may_be_equal(context.shape(past_input + part, 4, name), expected),
                 "{} must have shape {}", name, expected);
    context.set_shape(present_output + part, {batch, key[1], length, expected[3]});
  }
  return length;
}

}  // namespace sard::ops

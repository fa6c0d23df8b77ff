#include "ops/attention/kv_cache.h"

#include <cstring>

#include "kernels/elementwise/elementwise.h"

namespace sard::ops {

KvCache::KvCache(PrepareContext& context, size_t past_input, size_t present_output, DType type,
                 const Shape& shape)
    : past_input_(past_input), present_output_(present_output), type_(type), shape_(shape) {
  if (!context.has_output(present_output))
    memory_ = context.reserve<std::byte>(checked_mul(product(shape), element_size(type)));
}

Tensor KvCache::append(RunContext& context, FunctionRef<Length(int64_t batch)> length_of,
                       TokenWriter write) const {
  Tensor* present = context.optional_output(present_output_);
  Tensor cache = Tensor::borrow(type_, shape_,
                                present != nullptr ? present->bytes() : context.scratch(memory_));
  if (cache.size() == 0) return cache;
  const int64_t row_bytes = shape_[3] * element_size(type_);
  const bool is_in_place = context.has_input(past_input_) &&
                           context.input(past_input_).size() > 0 &&
                           context.input(past_input_).bytes() == cache.bytes();
  const auto append_head = [&](int64_t index) {
    const int64_t batch = index / shape_[1];
    const Length length = length_of(batch);
    std::byte* row = cache.bytes() + index * shape_[2] * row_bytes;
    std::byte* const end = row + shape_[2] * row_bytes;
    if (is_in_place) {
      row += length.past * row_bytes;
    } else if (length.past > 0) {
      const Tensor& past = context.input(past_input_);
      row =
          std::copy_n(past.bytes() + index * past.dim(2) * row_bytes, length.past * row_bytes, row);
    }
    for (int64_t token = 0; token < length.fresh; ++token, row += row_bytes)
      write(batch, index % shape_[1], token, row);
    if (!is_in_place) std::fill(row, end, std::byte{0});
  };
  const int64_t rows = is_in_place ? length_of(0).fresh : shape_[2];
  context.threads().for_range(shape_[0] * shape_[1], rows_per_task(rows * shape_[3]),
                              [&](int64_t index, int64_t end) {
                                for (; index < end; ++index) append_head(index);
                              });
  return cache;
}

Heads Projection::plan(PrepareContext& context, size_t past_input, size_t present_output) {
  past = context.has_input(past_input) ? context.input(past_input).dim(2) : 0;
  if (past == 0 && !bias_offset && !context.has_output(present_output)) return fresh;
  Shape joined = fresh.shape;
  joined[2] += past;
  cache.emplace(context, past_input, present_output, context.input(input).type(), joined);
  return {joined};
}

Tensor Projection::gather(RunContext& context, const Tensor* bias) const {
  const Tensor& whole = context.input(input);
  Tensor source = whole.size() > 0 ? whole.part(offset, {whole.size() - offset}) : whole;
  if (!cache) return source;
  const int64_t depth = fresh.shape[3];
  const int64_t width = element_size(source.type());
  const auto length = [&](int64_t) -> KvCache::Length { return {past, fresh.shape[2]}; };
  return cache->append(context, length, [&](int64_t batch, int64_t head, int64_t token, void* row) {
    const int64_t at = fresh.strides.offset(batch, head, token);
    if (!bias_offset) {
      std::memcpy(row, source.bytes() + at * width, depth * width);
      return;
    }
    kernels::apply_binary(kernels::Binary::kAdd, source.data<float>() + at,
                          bias->data<float>() + *bias_offset + head * depth,
                          static_cast<float*>(row), depth);
  });
}

Dim infer_growing_caches(ShapeContext& context, size_t past_input, size_t present_output,
                         const Dim& batch, const Dims& key, const Dims& value) {
  const bool has_past = context.has_input(past_input);
  const Dim past = has_past ? context.shape(past_input, 4, "past_key")[2] : 0;
  const Dim length = past + key[2];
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

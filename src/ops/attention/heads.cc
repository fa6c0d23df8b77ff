#include "ops/attention/heads.h"

#include <cmath>

#include "kernels/softmax.h"
#include "ops/common/linear_map.h"

namespace sard::ops {
namespace {

int64_t head_offset(const kernels::AttentionShape& shape, const kernels::HeadStrides& strides,
                    int64_t head, int64_t group = 1) {
  return head / shape.heads * strides.batch + head % shape.heads / group * strides.head;
}

}  // namespace

Dims attended_dims(const Dims& query, const Dims& key, const Dims& value) {
  const Dim batch = unify(query[0], unify(key[0], value[0], "the batch sizes of K and V"),
                          "the batch sizes of Q and K");
  const Dim shared = unify(key[1], value[1], "the numbers of heads in K and V");
  unify(key[2], value[2], "the lengths of K and V");
  unify(query[3], key[3], "the head sizes of Q and K");
  SARD_REQUIRE(!shared.known() || !query[1].known() ||
                   (shared.value() > 0 && query[1].value() % shared.value() == 0),
               "Q's {} heads must be a multiple of K's {}", query[1], shared);
  return {batch, query[1], query[2], value[3]};
}

kernels::HeadStrides head_strides(const Shape& shape, bool heads_last) {
  const int64_t batch = product(shape, 1, 4);
  if (heads_last) return {batch, shape[3], checked_mul(shape[1], shape[3])};
  return {batch, product(shape, 2, 4), shape[3]};
}

kernels::HeadStrides to_head_strides(const Shape& strides) {
  Shape all = Shape::filled(4 - strides.rank(), 0);
  all.append(strides);
  return {all[0], all[1], all[2], all[3]};
}

kernels::AttentionShape describe_attention(const Shape& query, const Shape& key,
                                           const Shape& value) {
  return {.batches = query[0],
          .heads = query[1],
          .group = query[1] / key[1],
          .queries = query[2],
          .keys = key[2],
          .depth = query[3],
          .value_depth = value[3],
          .query = head_strides(query),
          .key = head_strides(key),
          .value = head_strides(value),
          .output = head_strides({query[0], query[1], query[2], value[3]}),
          .scale = 1 / std::sqrt(static_cast<float>(std::max<int64_t>(query[3], 1)))};
}

DType read_softmax_precision(const Attributes& attributes, DType fallback) {
  const DType precision = attributes.get_dtype("softmax_precision", fallback);
  SARD_REQUIRE(kFloatTypes.contains(precision), "softmax_precision must be a float type, but is {}",
               precision);
  return precision;
}

template <class T>
void score_head(const kernels::AttentionShape& shape, int64_t head, const T* query, const T* key,
                T scale, T* scores) {
  LinearMap<T>({key + head_offset(shape, shape.key, head, shape.group), 1, shape.key.row},
               shape.depth, shape.keys)
      .apply(query + head_offset(shape, shape.query, head), shape.query.row, shape.queries,
             {scores, shape.keys});
  for (T& score : std::span(scores, shape.queries * shape.keys)) score *= scale;
}

template <class T>
void softmax_in_place(T* scores, int64_t rows, int64_t columns) {
  if (columns == 0) return;
  if constexpr (std::is_same_v<T, float>) {
    kernels::softmax_rows(scores, scores, rows, columns);
  } else {
    for (int64_t row = 0; row < rows; ++row) {
      const std::span<T> line(scores + row * columns, columns);
      const T largest = std::ranges::max(line);
      T sum = 0;
      for (T& score : line) sum += score = std::exp(score - largest);
      for (T& score : line) score /= sum;
    }
  }
}

template <class T>
void weigh_values(const kernels::AttentionShape& shape, int64_t head, const T* scores,
                  const T* value, T* output) {
  LinearMap<T>({value + head_offset(shape, shape.value, head, shape.group), shape.value.row},
               shape.keys, shape.value_depth)
      .apply(scores, shape.keys, shape.queries,
             {output + head_offset(shape, shape.output, head), shape.output.row});
}

template void score_head(const kernels::AttentionShape&, int64_t, const float*, const float*, float,
                         float*);
template void score_head(const kernels::AttentionShape&, int64_t, const double*, const double*,
                         double, double*);
template void softmax_in_place(float*, int64_t, int64_t);
template void softmax_in_place(double*, int64_t, int64_t);
template void weigh_values(const kernels::AttentionShape&, int64_t, const float*, const float*,
                           float*);
template void weigh_values(const kernels::AttentionShape&, int64_t, const double*, const double*,
                           double*);

}  // namespace sard::ops

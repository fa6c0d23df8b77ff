#include "ops/attention/attention_core.h"

#include <cmath>

#include "base/work_meter.h"
#include "kernels/reduce/softmax.h"
#include "ops/common/linear_map.h"
#include "tensor/convert.h"

namespace sard::ops {
namespace {

template <class T>
constexpr T kExcluded = -std::numeric_limits<T>::infinity();

// Empty if there is no mask.
template <class T>
Tensor additive_mask(const Tensor* mask) {
  if (mask == nullptr) return {};
  if (mask->type() != DType::kBool) return converted(*mask, kDTypeOf<T>);
  Tensor terms(kDTypeOf<T>, mask->shape());
  std::ranges::transform(mask->elements<uint8_t>(), terms.data<T>(),
                         [](uint8_t seen) { return seen != 0 ? 0 : kExcluded<T>; });
  return terms;
}

void softmax_of(const float* scores, float* weights, int64_t count) {
  kernels::softmax_rows(scores, weights, 1, count);
}

void softmax_of(const double* scores, double* weights, int64_t count) {
  const double largest = *std::max_element(scores, scores + count);
  double sum = 0;
  for (int64_t key = 0; key < count; ++key) sum += weights[key] = std::exp(scores[key] - largest);
  for (int64_t key = 0; key < count; ++key) weights[key] /= sum;
}

// Attention one stage at a time over a head's whole matrix of scores, for what flash attention
// cannot do: doubles, modifiers and score outputs. Heads are counted through the batch.
template <class T>
class StagedAttention {
 public:
  StagedAttention(const kernels::AttentionShape& shape, const AttentionCall& call)
      : shape_(shape),
        call_(call),
        query_(converted(call.query, kType)),
        key_(converted(call.key, kType)),
        value_(converted(call.value, kType)),
        mask_(additive_mask<T>(call.mask)),
        width_(shape.keys + (call.sinks != nullptr ? 1 : 0)) {}

  void run(Threads threads) const {
    Tensor& output = call_.output;
    Tensor result = output.type() == kType ? output : Tensor(kType, output.shape());
    const int64_t heads = shape_.batches * shape_.heads;
    const int64_t size = checked_mul(shape_.queries, width_);
    if (call_.modify) {
      const Shape all = {shape_.batches, shape_.heads, shape_.queries, width_};
      Tensor scores(kType, all);
      const auto of = [&](Tensor& tensor, int64_t head) { return tensor.data<T>() + head * size; };
      threads.for_each(heads, [&](int64_t head, int) { score(head, of(scores, head)); });
      scores = converted(call_.modify(ScoreStage::kMasked, scores), kType);
      Tensor weights(kType, all);
      threads.for_each(
          heads, [&](int64_t head, int) { normalize(head, of(scores, head), of(weights, head)); });
      weights = converted(call_.modify(ScoreStage::kProbabilities, weights), kType);
      threads.for_each(heads, [&](int64_t head, int) {
        weigh_values(head, of(scores, head), of(weights, head), result.data<T>());
      });
    } else {
      threads.for_each(heads, [&](int64_t head, int) {
        const Array<T> scores(size);
        score(head, scores.data());
        normalize(head, scores.data(), scores.data());
        weigh_values(head, scores.data(), scores.data(), result.data<T>());
      });
    }
    if (output.type() != kType)
      convert_elements(kType, result.bytes(), output.type(), output.bytes(), output.size());
  }

 private:
  static constexpr DType kType = kDTypeOf<T>;

  // The keys that are terms of one query's result.
  struct Terms {
    kernels::KeySpan span;
    const T* mask;  // may be null
    int64_t step;

    T bias(int64_t key) const { return mask != nullptr ? mask[key * step] : 0; }
    bool has(int64_t key) const {
      return key >= span.begin && key < span.end && bias(key) != kExcluded<T>;
    }
  };

  // Modified scores, where given, stand for the mask.
  Terms terms_of(int64_t head, int64_t query, const T* scores = nullptr) const {
    const kernels::KeySequence sequence = shape_.sequence(call_.sequences, head / shape_.heads);
    const kernels::KeySpan span = shape_.window.span(sequence, query);
    if (scores != nullptr && call_.modify) return {span, scores + query * width_, 1};
    if (mask_.size() == 0) return {span, nullptr, 0};
    return {span,
            mask_.data<T>() + offset(shape_.mask, head) + query * shape_.mask.row +
                sequence.mask_offset * shape_.mask.column,
            shape_.mask.column};
  }

  int64_t offset(const kernels::HeadStrides& strides, int64_t head, int64_t group = 1) const {
    return strides.offset(head / shape_.heads, head % shape_.heads / group);
  }

  void show(ScoreStage stage, int64_t head, int64_t query, const T* row) const {
    Tensor* shown = call_.scores.tensor;
    if (shown == nullptr || stage != call_.scores.stage) return;
    const int64_t first = (head * shape_.queries + query) * shape_.keys;
    convert_elements(kType, row, shown->type(),
                     shown->bytes() + first * element_size(shown->type()), shape_.keys);
  }

  void score(int64_t head, T* scores) const {
    LinearMap<T>({key_.data<T>() + offset(shape_.key, head, shape_.group), 1, shape_.key.row},
                 shape_.depth, shape_.keys)
        .apply(query_.data<T>() + offset(shape_.query, head), shape_.query.row, shape_.queries,
               {scores, width_});
    for (int64_t query = 0; query < shape_.queries; ++query, scores += width_) {
      const std::span<T> row(scores, shape_.keys);
      for (T& score : row) score *= static_cast<T>(shape_.scale);
      show(ScoreStage::kProduct, head, query, scores);
      for (T& score : row.first(shape_.cap > 0 ? row.size() : 0))
        score = shape_.cap * std::tanh(score / shape_.cap);
      show(ScoreStage::kCapped, head, query, scores);
      const Terms terms = terms_of(head, query);
      for (int64_t key = terms.span.begin; terms.mask != nullptr && key < terms.span.end; ++key)
        row[key] = terms.has(key) ? row[key] + terms.bias(key) : kExcluded<T>;
      const auto fill_unseen = [&](T filler) {
        std::ranges::fill(row.first(terms.span.begin), filler);
        std::ranges::fill(row.subspan(terms.span.end), filler);
      };
      fill_unseen(call_.scores.unseen);
      show(ScoreStage::kMasked, head, query, scores);
      fill_unseen(kExcluded<T>);
      if (call_.sinks != nullptr) scores[shape_.keys] = call_.sinks[head % shape_.heads];
    }
  }

  void normalize(int64_t head, const T* scores, T* weights) const {
    for (int64_t query = 0; query < shape_.queries && width_ > 0; ++query, weights += width_) {
      const Terms terms = terms_of(head, query, scores);
      softmax_of(scores + query * width_, weights, width_);
      for (int64_t key = 0, count = std::isnan(*weights) ? shape_.keys : 0; key < count; ++key) {
        if (!terms.has(key)) weights[key] = 0;
      }
      show(ScoreStage::kProbabilities, head, query, weights);
    }
  }

  void weigh_values(int64_t head, const T* scores, const T* weights, T* output) const {
    const T* values = value_.data<T>() + offset(shape_.value, head, shape_.group);
    output += offset(shape_.output, head);
    LinearMap<T>({values, shape_.value.row}, shape_.keys, shape_.value_depth)
        .apply(weights, width_, shape_.queries, {output, shape_.output.row});
    // A weight of zero does not silence NaN or infinity, so excluded values must then stay unread.
    WorkMeter meter;
    for (int64_t query = 0; query < shape_.queries; ++query, weights += width_) {
      const std::span<T> sums(output + query * shape_.output.row, shape_.value_depth);
      if (std::ranges::all_of(sums, [](T sum) { return std::isfinite(sum); })) continue;
      meter.add(shape_.keys * shape_.value_depth);
      std::ranges::fill(sums, 0);
      const Terms terms = terms_of(head, query, scores);
      for (int64_t key = 0; key < shape_.keys; ++key) {
        if (weights[key] == 0 && !terms.has(key)) continue;
        for (int64_t column = 0; column < shape_.value_depth; ++column)
          sums[column] += weights[key] * values[key * shape_.value.row + column];
      }
    }
  }

  const kernels::AttentionShape& shape_;
  const AttentionCall& call_;
  Tensor query_;
  Tensor key_;
  Tensor value_;
  Tensor mask_;
  int64_t width_;  // of a row of scores, which ends with the sink if there is one
};

}  // namespace

Scratch<float> plan_attention(PrepareContext& context, kernels::AttentionShape& shape) {
  shape.precision = context.precision();
  return context.reserve<float>(flash_attention_scratch_size(shape, context.threads()));
}

kernels::KeySequence buffered_sequence(const kernels::AttentionShape& shape, const Tensor* mask,
                                       int64_t length) {
  const int64_t columns = mask != nullptr && shape.mask.column != 0 ? mask->shape().back() : length;
  SARD_REQUIRE(length >= 0 && length <= std::min(shape.keys, columns),
               "a sequence of {} tokens does not fit a cache of {} and a mask of {}", length,
               shape.keys, columns);
  return {.keys = length, .position = length - shape.queries, .mask_offset = columns - length};
}

void attend(const kernels::AttentionShape& shape, const AttentionCall& call, float* scratch,
            Threads threads) {
  const Tensor* shown = call.scores.tensor;
  const bool is_double = call.wants_double || call.query.type() == DType::kFloat64 ||
                         call.value.type() == DType::kFloat64;
  if (call.output.size() == 0 || is_double || shown != nullptr || call.modify) {
    if (call.fill != nullptr) fill_heads(shape, *call.fill, threads);
    if (call.output.size() == 0 && (shown == nullptr || shown->size() == 0)) return;
    return is_double ? StagedAttention<double>(shape, call).run(threads)
                     : StagedAttention<float>(shape, call).run(threads);
  }
  const Tensor mask = additive_mask<float>(call.mask);
  kernels::flash_attention(shape,
                           {call.query.data<float>(), call.key.data<float>(),
                            call.value.data<float>(), call.output.data<float>(), mask.data<float>(),
                            call.selection, call.sinks, call.sequences, call.fill},
                           scratch, threads);
}

}  // namespace sard::ops

#include "ops/attention/attention_mask.h"

#include <limits>

#include "ops/attention/heads.h"
#include "tensor/convert.h"

namespace sard::ops {
namespace {

template <class T>
constexpr T kHidden = -std::numeric_limits<T>::infinity();

template <class T>
Tensor to_bias(const Tensor& mask) {
  if (mask.type() != DType::kBool) return converted(mask, kDTypeOf<T>);
  Tensor bias(kDTypeOf<T>, mask.shape());
  std::ranges::transform(mask.elements<uint8_t>(), bias.data<T>(),
                         [](uint8_t seen) { return seen != 0 ? 0 : kHidden<T>; });
  return bias;
}

}  // namespace

template <class T>
AttentionMask<T>::AttentionMask(const kernels::AttentionShape& shape, KeyWindow window,
                                const Tensor* mask, bool pads, const Tensor* lengths, int64_t past)
    : queries_(shape.queries),
      keys_(shape.keys),
      covered_keys_(shape.keys),
      past_(past),
      window_{std::min(window.before, checked_add(keys_, queries_)),
              std::min(window.after, keys_ + queries_)},
      lengths_(lengths != nullptr ? lengths->data<int64_t>() : nullptr) {
  for (int64_t batch = 0; lengths_ != nullptr && batch < shape.batches; ++batch) {
    SARD_REQUIRE(lengths_[batch] >= 0 && lengths_[batch] <= keys_,
                 "nonpad_kv_seqlen holds {}, but there are {} keys", lengths_[batch], keys_);
  }
  if (mask == nullptr) return;
  bias_ = to_bias<T>(*mask);
  Shape sizes = Shape::filled(4 - mask->rank(), 1);
  sizes.append(mask->shape());
  strides_ = to_head_strides(broadcast_strides(sizes));
  if (sizes[3] != 1 || (pads && mask->rank() > 0)) covered_keys_ = std::min(keys_, sizes[3]);
}

template <class T>
int64_t AttentionMask<T>::key_count(int64_t batch) const {
  return lengths_ != nullptr ? std::min(lengths_[batch], covered_keys_) : covered_keys_;
}

template <class T>
int64_t AttentionMask<T>::position(int64_t batch) const {
  return lengths_ != nullptr ? lengths_[batch] - queries_ : past_;
}

template <class T>
typename AttentionMask<T>::Row AttentionMask<T>::row(int64_t batch, int64_t head,
                                                     int64_t query) const {
  const int64_t own = position(batch) + query;
  Row row = {0, key_count(batch), bias()};
  if (window_.after >= 0) row.end = std::clamp<int64_t>(own + window_.after + 1, 0, row.end);
  if (window_.before >= 0) row.begin = std::clamp<int64_t>(own - window_.before, 0, row.end);
  if (row.bias != nullptr)
    row.bias += batch * strides_.batch + head * strides_.head + query * strides_.row;
  return row;
}

template <class T>
void AttentionMask<T>::apply(int64_t batch, int64_t head, int64_t query, T* scores) const {
  const auto [begin, end, bias] = row(batch, head, query);
  std::fill(scores, scores + begin, kHidden<T>);
  for (int64_t key = begin; bias != nullptr && key < end; ++key)
    scores[key] += bias[key * strides_.column];
  std::fill(scores + end, scores + keys_, kHidden<T>);
}

template <class T>
bool AttentionMask<T>::hides_all(int64_t batch, int64_t head, int64_t query) const {
  const auto [begin, end, bias] = row(batch, head, query);
  for (int64_t key = begin; key < end; ++key) {
    if (bias == nullptr || bias[key * strides_.column] != kHidden<T>) return false;
  }
  return true;
}

template class AttentionMask<float>;
template class AttentionMask<double>;

}  // namespace sard::ops

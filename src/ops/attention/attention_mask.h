// Which keys each query of the Attention operator sees, and what is added to their scores.
#pragma once

#include "kernels/attention.h"
#include "tensor/tensor.h"

namespace sard::ops {

// How far before and after its own position a query looks; negative for no bound.
struct KeyWindow {
  int64_t before = -1;
  int64_t after = -1;
};

template <class T>
class AttentionMask {
 public:
  // Either tensor may be null. `past` keys come before the first query, unless `lengths` gives each
  // batch entry's number of keys. With `pads`, a mask's single column is the first key's alone.
  AttentionMask(const kernels::AttentionShape& shape, KeyWindow window, const Tensor* mask,
                bool pads, const Tensor* lengths, int64_t past);

  const T* bias() const { return bias_.size() > 0 ? bias_.data<T>() : nullptr; }
  const kernels::HeadStrides& strides() const { return strides_; }

  // The keys after these are padding.
  int64_t key_count(int64_t batch) const;
  // Of the first query, among the keys.
  int64_t position(int64_t batch) const;

  // Adds the bias to one query's scores, and hides the keys that it does not see.
  void apply(int64_t batch, int64_t head, int64_t query, T* scores) const;
  bool hides_all(int64_t batch, int64_t head, int64_t query) const;

 private:
  struct Row {
    int64_t begin;
    int64_t end;
    const T* bias;
  };
  Row row(int64_t batch, int64_t head, int64_t query) const;

  int64_t queries_;
  int64_t keys_;
  int64_t covered_keys_;  // by the mask
  int64_t past_;
  KeyWindow window_;
  const int64_t* lengths_;
  Tensor bias_;
  kernels::HeadStrides strides_ = {.column = 0};
};

extern template class AttentionMask<float>;
extern template class AttentionMask<double>;

}  // namespace sard::ops

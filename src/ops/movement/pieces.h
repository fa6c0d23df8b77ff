// A tensor as the pieces that it consists of along one axis.
#pragma once

#include <vector>

#include "base/threads.h"
#include "tensor/tensor.h"

namespace sard::ops {

class Pieces {
 public:
  void plan(const Tensor& whole, int axis);
  // Appends a piece of this length along the axis; `index` is the caller's name for it.
  void add(size_t index, int64_t length);
  void skip(int64_t length) { filled_ += length * inner_; }

  void join(FunctionRef<const void*(size_t index)> piece, Tensor& whole, Threads threads) const;
  void split(const Tensor& whole, FunctionRef<void*(size_t index)> piece, Threads threads) const;

 private:
  // Counted in elements of one row: all axes from the cut one on.
  struct Piece {
    size_t index;
    int64_t offset;
    int64_t length;
  };

  template <class Copy>
  void for_each_band(Threads threads, const Copy& copy) const;

  std::vector<Piece> pieces_;
  int64_t rows_ = 0;
  int64_t row_length_ = 0;
  int64_t inner_ = 0;
  int64_t filled_ = 0;
};

}  // namespace sard::ops

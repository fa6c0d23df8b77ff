// Arithmetic on two tensors of coded bytes that broadcast against each other.
#pragma once

#include <array>

#include "kernels/elementwise/integer_elementwise.h"

namespace sard::ops {

class ByteBroadcast {
 public:
  ByteBroadcast() = default;
  // The output, which is not empty, is what the operands broadcast to.
  ByteBroadcast(const Shape& output, const Shape& left, const Shape& right);

  void run(const kernels::ByteArithmetic& arithmetic, const uint8_t* left, const uint8_t* right,
           uint8_t* output, Threads threads) const;

 private:
  int64_t size_ = 0;
  // Innermost first, with neighbours merged wherever both operands treat them alike. There are
  // at least two.
  Shape extents_;
  std::array<Shape, 2> strides_;
};

}  // namespace sard::ops

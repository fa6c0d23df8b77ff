// What the operators on bytes share.
#pragma once

#include "kernels/elementwise/quantize.h"
#include "tensor/tensor.h"

namespace sard::ops {

inline constexpr TypeSet kByteTypes = DType::kInt8 | DType::kUint8;

inline DType type_of(const kernels::ByteCoding& coding) {
  return coding.is_signed ? DType::kInt8 : DType::kUint8;
}

// `count` numbers of the given type, from a parameter that holds one or as many. An absent one
// gives zeros.
Tensor one_for_each(const Tensor* parameter, int64_t count, DType type);

}  // namespace sard::ops

// The commonest conversions between element types.
#pragma once

#include <cstdint>

#include "tensor/dtype.h"

namespace sard::kernels {

// Does as convert_elements does, for as many leading elements as it can do faster, and counts them.
int64_t convert_leading(DType from, const void* input, DType to, void* output, int64_t count);

// All of them, between float and float16.
void convert_halves(DType from, const void* input, DType to, void* output, int64_t count);

}  // namespace sard::kernels

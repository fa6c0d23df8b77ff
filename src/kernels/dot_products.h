// Matrix products with so few columns that vectors are better laid along the depth.
#pragma once

#include "kernels/gemm.h"

namespace sard::kernels {

// As `gemm`, where `b` holds `columns` dense rows of `depth` floats.
void dot_products(const float* a, int64_t a_stride, int64_t rows, const Panels& b, float* c,
                  int64_t c_stride, const Epilogue& epilogue, Threads threads);

}  // namespace sard::kernels

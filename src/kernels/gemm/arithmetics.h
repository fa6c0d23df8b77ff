// Each arithmetic's way of prepacking weights. One that does not suit them returns an empty matrix.
#pragma once

#include "kernels/gemm/integer_gemm.h"
#include "kernels/gemm/low_bit.h"

namespace sard::kernels {

PackedMatrix prepack_dots(const MatrixView& matrix);
PackedMatrix prepack_exact_bfloat16(const MatrixView& matrix);
PackedMatrix prepack_exact_float16(const MatrixView& matrix);

PackedMatrix prepack_vnni(const ByteMatrix& matrix);
PackedMatrix prepack_limited_bytes(const ByteMatrix& matrix);
PackedMatrix prepack_widened_bytes(const ByteMatrix& matrix);

PackedMatrix prepack_low_bit_vnni(const LowBitSource& source);
PackedMatrix prepack_low_bit_bytes(const LowBitSource& source);
PackedMatrix prepack_low_bit_floats(const LowBitSource& source);

}  // namespace sard::kernels

// Each arithmetic's way of prepacking weights. One that does not suit them returns an empty matrix.
#pragma once

#include "base/cpu.h"
#include "kernels/gemm/integer_microkernel.h"
#include "kernels/gemm/low_bit.h"

namespace sard::kernels {

PackedMatrix prepack_dots(const MatrixView& matrix);
PackedMatrix prepack_exact_bfloat16(const MatrixView& matrix);
PackedMatrix prepack_exact_float16(const MatrixView& matrix);

PackedMatrix prepack_quads(const ByteMatrix& matrix, TileMethod method);
PackedMatrix prepack_limited_bytes(const ByteMatrix& matrix);

// For rows that are rounded to bytes, or without an instruction, for floats.
PackedMatrix prepack_low_bit(const LowBitSource& source, CpuFeatures instruction);

}  // namespace sard::kernels

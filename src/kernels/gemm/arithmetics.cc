// The one place that chooses how a product is computed.
#include "kernels/gemm/arithmetics.h"

#include <variant>

#include "base/cpu.h"

namespace sard::kernels {
namespace {

template <class Source>
using Prepack = PackedMatrix (*)(const Source& source);

struct Arithmetic {
  std::variant<Prepack<MatrixView>, Prepack<ByteMatrix>, Prepack<LowBitSource>> prepack;
  CpuFeatures features = 0;
  Precision precision = Precision::kFloat;  // that must have been asked for, unless it is float
  int64_t least_side = 0;                   // of the matrix
  int64_t least_size = 0;
  bool is_for_constants = false;  // Prepacking takes too long for a single product.
};

// Smaller matrices stay in the cache as floats, and are faster so.
constexpr int64_t kLeastHalfWeights = 32768;

// The first that suits is taken.
constexpr Arithmetic kArithmetics[] = {
    {.prepack = prepack_rounded_bfloat16,
     .features = kBfloat16Dot,
     .precision = Precision::kBfloat16,
     .least_side = 32},
    {.prepack = prepack_dots},
    {.prepack = prepack_exact_bfloat16, .least_size = kLeastHalfWeights},
    {.prepack = prepack_exact_float16,
     .features = kFloat16Conversion,
     .least_size = kLeastHalfWeights},
    {.prepack = Prepack<MatrixView>(pack_float_panels)},

    {.prepack = prepack_vnni, .features = kByteDot},
    {.prepack = prepack_limited_bytes, .is_for_constants = true},
    {.prepack = prepack_widened_bytes},

    {.prepack = prepack_low_bit_vnni, .features = kByteDot, .precision = Precision::kInt8},
    {.prepack = prepack_low_bit_bytes, .features = kByteMultiplyAdd, .precision = Precision::kInt8},
    {.prepack = prepack_low_bit_floats},
};

template <class Source>
PackedMatrix choose(const Source& source, int64_t depth, int64_t columns, Precision precision,
                    bool is_constant) {
  for (const Arithmetic& arithmetic : kArithmetics) {
    const auto* prepack = std::get_if<Prepack<Source>>(&arithmetic.prepack);
    const bool suits =
        prepack != nullptr && has_cpu_features(arithmetic.features) &&
        (arithmetic.precision == Precision::kFloat || arithmetic.precision == precision) &&
        std::min(depth, columns) >= arithmetic.least_side &&
        depth * columns >= arithmetic.least_size && (is_constant || !arithmetic.is_for_constants);
    if (!suits) continue;
    if (PackedMatrix packed = (*prepack)(source)) return packed;
  }
  fail(ErrorCode::kInternal, "no arithmetic takes these weights");
}

}  // namespace

PackedMatrix prepack(const MatrixView& matrix, Precision precision) {
  return choose(matrix, matrix.rows, matrix.columns, precision, true);
}

PackedMatrix prepack(const ByteMatrix& matrix, bool is_constant) {
  return choose(matrix, matrix.rows, matrix.columns, Precision::kFloat, is_constant);
}

PackedMatrix prepack(const LowBitSource& source, Precision precision) {
  return choose(source, source.shape.depth, source.shape.columns, precision, true);
}

}  // namespace sard::kernels

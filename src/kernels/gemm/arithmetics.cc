// The one place that chooses how a product is computed.
#include "kernels/gemm/arithmetics.h"

#include <variant>

#include "base/cpu.h"
#include "kernels/gemm/rounded_gemm.h"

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

// Shorter sums, or fewer of them, save less than the rounding costs.
constexpr int64_t kLeastRoundedSide = 32;
constexpr int64_t kLeastRoundedSize = 6144;

// Narrow layers come early, where a few channels often dwarf the rest. Short blocks round the
// others more finely, and cost little there.
template <Rounding kRounding>
PackedMatrix prepack_as(const MatrixView& matrix) {
  return prepack_rounded(matrix, kRounding, false, matrix.rows <= 64 ? 32 : kScaleBlock);
}

template <TileMethod kMethod>
PackedMatrix prepack_bytes(const ByteMatrix& matrix) {
  return prepack_quads(matrix, kMethod);
}

template <CpuFeatures kInstruction>
constexpr Arithmetic kLowBit = {
    .prepack = +[](const LowBitSource& source) { return prepack_low_bit(source, kInstruction); },
    .features = kInstruction,
    .precision = kInstruction != 0 ? Precision::kInt8 : Precision::kFloat};

template <Rounding kRounding, CpuFeatures kInstruction>
constexpr Arithmetic kRounded = {
    .prepack = prepack_as<kRounding>,
    .features = kInstruction,
    .precision = kRounding == Rounding::kBfloat16 ? Precision::kBfloat16 : Precision::kFast,
    .least_side = kLeastRoundedSide,
    .least_size = kLeastRoundedSize};

// The first that suits is taken.
constexpr Arithmetic kArithmetics[] = {
    kRounded<Rounding::kFixedPoint, kWordDot>,
    kRounded<Rounding::kFixedPoint, kByteMatrix>,
    kRounded<Rounding::kBfloat16, kBfloat16Dot>,
    {.prepack = prepack_dots},
    {.prepack = prepack_exact_bfloat16, .least_size = kLeastHalfWeights},
    {.prepack = prepack_exact_float16,
     .features = kFloat16Conversion,
     .least_size = kLeastHalfWeights},
    {.prepack = Prepack<MatrixView>(pack_float_panels)},

    {.prepack = prepack_bytes<TileMethod::kMatrix>, .features = kByteMatrix},
    {.prepack = prepack_bytes<TileMethod::kVnni>, .features = kByteDot},
    {.prepack = prepack_bytes<TileMethod::kSignedDot>, .features = kSignedByteDot},
    {.prepack = prepack_limited_bytes, .is_for_constants = true},
    {.prepack = prepack_bytes<TileMethod::kCentered>},

    kLowBit<kByteMatrix>,
    kLowBit<kByteDot>,
    kLowBit<kSignedByteDot>,
    kLowBit<kByteMultiplyAdd>,
    kLowBit<0>,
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

Rounding rounding_for(Precision precision) {
  if (precision == Precision::kFast && (cpu_features() & (kWordDot | kByteMatrix)) != 0)
    return Rounding::kFixedPoint;
  const bool rounds = precision == Precision::kBfloat16 && has_cpu_features(kBfloat16Dot);
  return rounds ? Rounding::kBfloat16 : Rounding::kNone;
}

Rounding rounding_for(Precision precision, int64_t rows, int64_t depth, int64_t columns) {
  const bool gains = std::min({rows, depth, columns / 2}) >= kLeastRoundedSide &&
                     depth >= kLeastRoundedSize / columns;
  return gains ? rounding_for(precision) : Rounding::kNone;
}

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

// What the microkernels of integer products and their prepacking share.
#pragma once

#include "kernels/gemm/integer_gemm.h"
#include "kernels/gemm/microkernel.h"

namespace sard::kernels {

// A lane of a panel holds a quad: four neighbours along the depth, as signed bytes.
enum class TileMethod : uint8_t {
  kWidened,     // 16 bits times 16, with the weights widened in registers
  kPrewidened,  // the same, with each panel widened once for many rows
  kQuads,       // bytes times bytes with sums of two in 16 bits, for weights that are limited
  kOctets,      // the same with sums of four, for weights that are limited further
  kCentered,    // the same, for any weights, with the left side limited; the panels are unsigned
  kVnni,        // bytes times bytes with sums in 32 bits
  kSignedDot,   // the same, where both sides must be signed
  kMatrix,      // 2 rows by 2 columns at once; in a panel, each column's quads lie in twos
};

// In place of one that this instruction set lacks, it gives kCentered on x86, and else kWidened.
const Microkernel& integer_microkernel(TileMethod method);

// What was taken off a weight to limit it. It is multiplied apart.
struct Excess {
  int32_t row;
  int16_t column;  // within its panel
  int16_t value;
};

// The parts of a PackedMatrix's `parameters`, for columns that are padded to whole panels.
struct IntegerParameters {
  static int64_t size(int64_t panels, int64_t panel_width, int64_t excesses) {
    return checked_add(checked_mul(panels, 4 * panel_width + 8), 16 + excesses * 8);
  }

  IntegerParameters(std::byte* bytes, int64_t panels, int64_t panel_width)
      : column_sums(reinterpret_cast<int32_t*>(bytes)),
        offset(column_sums + panels * panel_width),
        excess_starts(reinterpret_cast<int64_t*>(offset + 2)),
        excesses(reinterpret_cast<Excess*>(excess_starts + panels + 1)) {}

  int32_t* column_sums;
  int32_t* offset;         // subtracted from every element, which makes it signed
  int64_t* excess_starts;  // of each panel, and the end
  Excess* excesses;
};

struct IntegerOperands {
  const ByteMatrix& a;
  const ZeroPoints& zero_points;
  const IntegerOutput& output;  // The driver applies its activation.
};

}  // namespace sard::kernels

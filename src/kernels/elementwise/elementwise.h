// Elementwise arithmetic on floats. The output may be an input that is not repeated.
#pragma once

#include <cstdint>
#include <optional>

namespace sard::kernels {

enum class Unary : uint8_t {
  kAbs,
  kNegate,
  kSquare,
  kCube,
  kSqrt,
  kReciprocal,
  kFloor,
  kCeil,
  kRound,  // halves go to the even neighbour
  kExp,
  kLog,
  kErf,
  kSin,
  kCos,
  kSoftplus,
  kMish,
};

void apply_unary(Unary function, const float* input, float* output, int64_t count);

// The function that raises to this power, if there is one.
std::optional<Unary> power_function(double exponent);

// std::pow, to a few units in the last place. For 0.5 it is the square root, also of -infinity.
void apply_power(float exponent, const float* input, float* output, int64_t count);

// x > 0 ? slope * x : scale * (exp(x * rate) - 1), which covers ELU and its relatives.
struct ExponentialUnit {
  float slope = 1;
  float scale = 1;
  float rate = 1;
};

void apply_exponential_unit(const ExponentialUnit& unit, const float* input, float* output,
                            int64_t count);

enum class Binary : uint8_t {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMinimum,  // NaN on either side gives NaN
  kMaximum,
  kLeakyRelu,  // left < 0 ? left * right : left
};

// Element (row, column) is `data[row * row_stride + (repeats ? 0 : column)]`.
struct BlockOperand {
  const void* data;
  int64_t row_stride = 0;
  bool repeats = false;
};

// Fills `rows` contiguous rows of the output from the operands.
using BlockLoop = void (*)(const BlockOperand* operands, void* output, int64_t rows,
                           int64_t columns);

// The loop that takes two operands, of which at most one repeats.
BlockLoop binary_loop(Binary function);

void apply_binary(Binary function, const float* left, const float* right, float* output,
                  int64_t count);
void apply_binary(Binary function, const float* left, float right, float* output, int64_t count);

}  // namespace sard::kernels

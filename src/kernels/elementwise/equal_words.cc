#include "kernels/elementwise/equal_words.h"

#define SARD_KERNEL_FILE "kernels/elementwise/equal_words.cc"
#include "kernels/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {
namespace {

// `right_step` is 0 or 1.
HWY_INLINE void compare_words(const uint64_t* __restrict left, const uint64_t* __restrict right,
                              int64_t right_step, uint8_t* __restrict equal, int64_t count) {
  constexpr int64_t kPiece = 64;  // The compiler vectorizes only loops of known length.
  int64_t first = 0;
  for (; first + kPiece <= count; first += kPiece) {
    for (int64_t at = 0; at < kPiece; ++at)
      equal[first + at] = left[first + at] == right[(first + at) * right_step] ? 1 : 0;
  }
  for (; first < count; ++first) equal[first] = left[first] == right[first * right_step] ? 1 : 0;
}

void equal_words(const BlockOperand* operands, void* output, int64_t rows, int64_t columns) {
  const BlockOperand left = operands[operands[0].repeats ? 1 : 0];
  const BlockOperand right = operands[operands[0].repeats ? 0 : 1];
  for (int64_t row = 0; row < rows; ++row) {
    const uint64_t* a = static_cast<const uint64_t*>(left.data) + row * left.row_stride;
    const uint64_t* b = static_cast<const uint64_t*>(right.data) + row * right.row_stride;
    uint8_t* equal = static_cast<uint8_t*>(output) + row * columns;
    right.repeats ? compare_words(a, b, 0, equal, columns) : compare_words(a, b, 1, equal, columns);
  }
}

}  // namespace

BlockLoop equal_words_loop() { return equal_words; }

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sard::kernels {

BlockLoop equal_words_loop() { return SARD_DISPATCH(equal_words_loop)(); }

}  // namespace sard::kernels
#endif

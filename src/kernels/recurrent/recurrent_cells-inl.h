// The cells of recurrent networks, on vectors of their gates' sums.
#if defined(SARD_KERNELS_RECURRENT_RECURRENT_CELLS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SARD_KERNELS_RECURRENT_RECURRENT_CELLS_INL_H
#undef SARD_KERNELS_RECURRENT_RECURRENT_CELLS_INL_H
#else
#define SARD_KERNELS_RECURRENT_RECURRENT_CELLS_INL_H
#endif

#include "kernels/simd/float_loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sard::kernels::HWY_NAMESPACE {

HWY_INLINE FloatVector lstm_cell(FloatVector input, FloatVector forget, FloatVector candidate,
                                 FloatVector cell) {
  return hn::MulAdd(vector_sigmoid(forget), cell,
                    hn::Mul(vector_sigmoid(input), vector_tanh(candidate)));
}

HWY_INLINE FloatVector lstm_hidden(FloatVector output, FloatVector cell) {
  return hn::Mul(vector_sigmoid(output), vector_tanh(cell));
}

HWY_INLINE FloatVector gru_hidden(FloatVector update, FloatVector reset, FloatVector from_input,
                                  FloatVector from_state, FloatVector hidden) {
  const FloatVector candidate =
      vector_tanh(hn::MulAdd(vector_sigmoid(reset), from_state, from_input));
  return hn::MulAdd(vector_sigmoid(update), hn::Sub(hidden, candidate), candidate);
}

}  // namespace sard::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

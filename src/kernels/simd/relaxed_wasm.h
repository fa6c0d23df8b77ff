// WebAssembly's relaxed instructions, which Highway does not use. Overloads take the place of its
// templates for whole vectors.
#pragma once

#include <hwy/highway.h>

namespace hwy::N_WASM {

HWY_API Vec128<float> MulAdd(Vec128<float> left, Vec128<float> right, Vec128<float> sum) {
  return {wasm_f32x4_relaxed_madd(left.raw, right.raw, sum.raw)};
}

HWY_API Vec128<float> NegMulAdd(Vec128<float> left, Vec128<float> right, Vec128<float> sum) {
  return {wasm_f32x4_relaxed_nmadd(left.raw, right.raw, sum.raw)};
}

HWY_API Vec128<float> IfThenElse(Mask128<float> mask, Vec128<float> yes, Vec128<float> no) {
  return {wasm_i32x4_relaxed_laneselect(yes.raw, no.raw, mask.raw)};
}

}  // namespace hwy::N_WASM

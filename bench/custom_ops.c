// Negation as a custom operator, without a shape rule and with one.
#include <sard/plugin.h>

static SardStatus negate(SardKernel* k) {
  const SardView* x = sard_input(k, 0);
  float* y = sard_output(k, 0, x->dims, x->rank);
  if (!y) return SARD_FAILED;
  for (size_t i = 0; i < x->size; i++) y[i] = -((const float*)x->data)[i];
  return SARD_OK;
}

static SardStatus same_dims(SardKernel* k) {
  const SardView* x = sard_input(k, 0);
  return sard_set_output_dims(k, 0, x->dims, x->rank);
}

static const SardOp ops[] = {
    {"Neg", {1, SARD_FLOAT}, {1, SARD_FLOAT}, negate},
    {"ShapedNeg", {1, SARD_FLOAT}, {1, SARD_FLOAT}, negate, .shape = same_dims},
};
SARD_PLUGIN("bench", ops)

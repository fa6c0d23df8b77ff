// Two custom operators. As a plug-in:
//
//   cc -std=c11 -Wall -Werror -shared -fPIC -Iinclude ops.c -o ops.so -lm
//
// With -DSARD_FOR_ORT, and ONNX Runtime's headers on the include path, ONNX Runtime loads it too.
#include <math.h>
#include <sard/plugin.h>

static SardStatus add(SardKernel* k) {
  const SardView* x = sard_input(k, 0);
  const SardView* y = sard_input(k, 1);
  if (x->size != y->size) return sard_fail(k, "sizes differ: %zu and %zu", x->size, y->size);
  float* sum = sard_output(k, 0, x->dims, x->rank);
  if (!sum) return SARD_FAILED;
  const float *a = x->data, *b = y->data;
  for (size_t i = 0; i < x->size; i++) sum[i] = a[i] + b[i];
  return SARD_OK;
}

// Halves go away from zero.
static SardStatus round_to_int(SardKernel* k) {
  const SardView* x = sard_input(k, 0);
  int32_t* rounded = sard_output(k, 0, x->dims, x->rank);
  if (!rounded) return SARD_FAILED;
  const float* numbers = x->data;
  for (size_t i = 0; i < x->size; i++) {
    if (!(numbers[i] >= -0x1p31F && numbers[i] < 0x1p31F))
      return sard_fail(k, "%g does not fit int32", numbers[i]);
    rounded[i] = (int32_t)lroundf(numbers[i]);
  }
  return SARD_OK;
}

static const SardOp ops[] = {
    {.name = "CustomOpOne",
     .inputs = {.count = 2, .type = SARD_FLOAT},
     .outputs = {.count = 1, .type = SARD_FLOAT},
     .compute = add},
    {.name = "CustomOpTwo",
     .inputs = {.count = 1, .type = SARD_FLOAT},
     .outputs = {.count = 1, .type = SARD_INT32},
     .compute = round_to_int},
};
SARD_PLUGIN("test.customop", ops)

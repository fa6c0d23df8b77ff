// Operators that use each option which carries over to ONNX Runtime.
#include <sard/plugin.h>

static SardStatus give(SardKernel* k, size_t index, const float* numbers, int64_t count) {
  float* result = sard_output(k, index, &count, 1);
  if (!result) return SARD_FAILED;
  memcpy(result, numbers, sizeof(float) * (size_t)count);
  return SARD_OK;
}

static SardStatus attributes(SardKernel* k) {
  const SardView* ints = sard_attribute(k, "ints", SARD_ATTRIBUTE_INTS);
  const SardView* floats = sard_attribute(k, "floats", SARD_ATTRIBUTE_FLOATS);
  const float seen[] = {(float)sard_attribute_int(k, "i", -1), sard_attribute_float(k, "f", -2),
                        (float)strlen(sard_attribute_string(k, "s", "")),
                        ints ? (float)((const int64_t*)ints->data)[ints->size - 1] : -3,
                        floats ? ((const float*)floats->data)[floats->dims[0] - 1] : -4};
  return give(k, 0, seen, 5);
}

static SardStatus presence(SardKernel* k) {
  const float seen[] = {sard_input(k, 1) != NULL, sard_input(k, 2) != NULL,
                        (float)sard_has_output(k, 1)};
  give(k, 1, seen, 1);
  return give(k, 0, seen, 3);
}

static SardStatus count(SardKernel* k) {
  const float seen[] = {(float)sard_input_count(k), (float)sard_output_count(k)};
  for (size_t i = 0; i < sard_output_count(k); i++) give(k, i, seen, 2);
  return SARD_OK;
}

// For types of eight bytes.
static SardStatus copy(SardKernel* k) {
  const SardView* x = sard_input(k, 0);
  void* y = sard_output(k, 0, x->dims, x->rank);
  if (!y) return SARD_FAILED;
  memcpy(y, x->data, 8 * x->size);
  return SARD_OK;
}

static SardStatus tails(SardKernel* k) {
  const SardView* x = sard_input(k, 0);
  SardString* y = sard_output(k, 0, x->dims, x->rank);
  if (!y) return SARD_FAILED;
  for (size_t i = 0; i < x->size; i++) {
    const SardString text = ((const SardString*)x->data)[i];
    if (text.length > 0) sard_copy_string(k, &y[i], text.text + 1, text.length - 1);
  }
  return SARD_OK;
}

static SardStatus mistake(SardKernel* k) {
  const int64_t dims[] = {2, -2};
  switch (sard_attribute_int(k, "which", 0)) {
    case 1: sard_input(k, 1); break;
    case 2: sard_output(k, 0, dims, 1), sard_output(k, 0, dims, 1); break;
    case 3: sard_output(k, 0, dims, 2); break;
    case 4: sard_attribute_float(k, "which", 0); break;
    case 5: return SARD_FAILED;
    default: break;
  }
  return SARD_OK;
}

#define FLOATS(...) \
  { .type = SARD_FLOAT, .count = __VA_ARGS__ }

static const SardOp ops[] = {
    {"Attributes", FLOATS(1), FLOATS(1), attributes},
    {"Presence", FLOATS(3, .optional = 2), FLOATS(2, .optional = 1), presence},
    {"Count", FLOATS(1, .variadic = 1), FLOATS(1, .variadic = 1), count},
    {"Copy", {1, SARD_ANY}, {1, SARD_SAME_AS(0)}, copy},
    {"Tails", {1, SARD_STRING}, {1, SARD_STRING}, tails},
    {"Mistake", FLOATS(1), FLOATS(1), mistake},
};
SARD_PLUGIN("test", ops)

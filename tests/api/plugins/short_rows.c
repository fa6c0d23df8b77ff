// A plug-in from a time when SardOp ended at `compute`.
#include <sard/plugin.h>

typedef struct ShortOp {
  const char* name;
  SardPorts inputs;
  SardPorts outputs;
  SardStatus (*compute)(SardKernel* k);
} ShortOp;

static SardStatus give(SardKernel* k, float number) {
  float* result = sard_output(k, 0, NULL, 0);
  if (!result) return SARD_FAILED;
  *result = number;
  return SARD_OK;
}

static SardStatus one(SardKernel* k) { return give(k, 1); }
static SardStatus two(SardKernel* k) { return give(k, 2); }

static const ShortOp ops[] = {
    {.name = "One", .outputs = {.count = 1, .type = SARD_FLOAT}, .compute = one},
    {.name = "Two", .outputs = {.count = 1, .type = SARD_FLOAT}, .compute = two},
};

const SardOpTable* sard_plugin(void) {
  static const SardOpTable table = {1, sizeof(ShortOp), "test", (const SardOp*)ops, 2};
  return &table;
}

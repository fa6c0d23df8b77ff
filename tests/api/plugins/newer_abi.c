#include <sard/plugin.h>

const SardOpTable* sard_plugin(void) {
  static const SardOpTable table = {SARD_PLUGIN_ABI + 1, sizeof(SardOp), "test", NULL, 0};
  return &table;
}

/* Finding the real plugin. */
#include "pjrt/plugin.h"

#include "pjrt/internal.h"

#include <stdlib.h>

static void find(void *path) { *(const char **)path = pjrt_find_plugin(test_arena()); }

const char *test_find_plugin(void) {
  const char *path = NULL;
  base_error error = {0};
  base_protect(&error, find, (void *)&path);
  base_error_clear(&error);
  return path;
}

const char *test_plugin_path(void) {
  const char *path = test_find_plugin();
  if (!path) skip();
  return path;
}

/* XLA's newer emitters set up MLIR for each fusion. */
void test_hasten_xla(void) {
  if (getenv("REAGENT_TEST_ALL")) return;
  setenv("XLA_FLAGS",
         "--xla_backend_optimization_level=0 --xla_cpu_use_fusion_emitters=false "
         "--xla_llvm_disable_expensive_passes=true --xla_cpu_parallel_codegen_split_count=1",
         0);
}

int test_need_devices(int count) {
  base_error error = {0};
  const ir_platform *system = pjrt_load(test_plugin_path(), &error);
  if (!system) fail_msg("%s", base_error_text(&error));
  if (system->device_count < count) skip();
  return system->device_count;
}

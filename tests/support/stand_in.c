#include "support/stand_in.h"

#include "support/test.h"

#include <dlfcn.h>
#include <stdlib.h>

/* Once it is loaded, the loader gives it for its name, libcuda.so.1. */
const stand_in_counters *test_use_stand_in(void) {
  void *driver = dlopen(TEST_STAND_IN_FOLDER "/libcuda.so.1", RTLD_NOW);
  if (!driver) fail_msg("%s", dlerror());
  setenv("LD_LIBRARY_PATH", TEST_STAND_IN_FOLDER, 1);
  setenv("REAGENT_CUDA_PATH", TEST_STAND_IN_FOLDER, 1);
  return dlsym(driver, "stand_in_counts");
}

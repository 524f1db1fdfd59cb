/* The real plugin, for tests that skip without one. */
#ifndef TESTS_PJRT_PLUGIN_H
#define TESTS_PJRT_PLUGIN_H

#include "pjrt/pjrt.h"
#include "support/program.h"

#define TEST_PJRT ((compile_options){.backend = COMPILE_PJRT})
#define TEST_STAND_IN BUILD_DIR "/tests/libpjrt_stand_in.so"

/* Its path, without loading it. Where there is none, the first gives NULL and the second skips. */
const char *test_find_plugin(void);
const char *test_plugin_path(void);
/* Unless REAGENT_TEST_ALL is set, has XLA compile several times faster, to slower code. It must
 * come before the plugin is loaded. */
void test_hasten_xla(void);
/* Loads it, and skips unless it has this many devices. Returns how many it has. */
int test_need_devices(int count);

#endif

/* libFuzzer target: any bytecode or serialised export gives an error, or a valid module. Its seeds
 * are binary, and those of fuzz_stablehlo are text. */
#include "text/reprint.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  base_arena arena = {0};
  base_error error = {0};
  reprint(&arena, (const char *)data, size, &error);
  base_error_clear(&error);
  base_arena_free(&arena);
  return 0;
}

/* libFuzzer target: any bytes give an error, or a module whose text is a fixed point. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "text/reprint.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  base_arena arena = {0};
  base_error error = {0};
  const char *once = reprint(&arena, (const char *)data, size, &error);
  const char *twice = once ? reprint(&arena, once, strlen(once), &error) : NULL;
  if (once && (!twice || strcmp(once, twice) != 0)) {
    (void)fprintf(stderr, "%s\nbecame\n%s\n", once, twice ? twice : base_error_text(&error));
    abort();
  }
  base_error_clear(&error);
  base_arena_free(&arena);
  return 0;
}

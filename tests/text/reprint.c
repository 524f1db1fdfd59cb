/* Parsing and printing again. */
#include "text/reprint.h"

typedef struct {
  base_arena *arena;
  text_source source;
  const char *printed;
} job;

static void parse_and_print(void *context) {
  job *j = context;
  base_arena *scratch = base_temp_open();
  ir_module *module = ir_module_in(scratch);
  text_parse_any(module, &j->source, true);
  ir_verify(module);
  j->printed = text_print(j->arena, module, NULL).at;
  base_temp_close(scratch);
}

const char *reprint(base_arena *arena, const char *bytes, size_t size, base_error *error) {
  job j = {arena, {bytes, size, "in.mlir", 1}, NULL};
  return base_protect(error, parse_and_print, &j) ? j.printed : NULL;
}

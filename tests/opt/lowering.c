#include "opt/lowering.h"

#include "interp/interp.h"
#include "text/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static void parse(void *context) {
  lowering *p = context;
  p->func = text_parse(p->module, &(text_source){p->text, strlen(p->text), "test.mlir", 1});
}

lowering lowering_of(const char *format, ...) {
  lowering p = {.module = ir_module_new()};
  va_list args, again;
  va_start(args, format);
  va_copy(again, args);
  size_t size = (size_t)vsnprintf(NULL, 0, format, args) + 1;
  char *text = BASE_NEW(&p.module->arena, char, size);
  vsnprintf(text, size, format, again);
  va_end(args);
  va_end(again);
  p.text = text;
  base_error error = {0};
  if (!base_protect(&error, parse, &p)) fail_msg("%s\n%s", text, base_error_text(&error));
  return p;
}

lowering lowering_of_op(const char *op, const char *attributes, int arity, base_dtype from,
                        base_dtype to, int count) {
  int list = 4 * arity - 2;
  return lowering_of("!a = tensor<%dx%s>\n!r = tensor<%dx%s>\n"
                     "func.func @main(%.*s) -> !r {\n"
                     "%%r = \"%s\"(%.*s) %s : (%.*s) -> !r\nreturn %%r : !r}",
                     count, base_dtypes[from].stablehlo_name, count, base_dtypes[to].stablehlo_name,
                     8 * arity - 2, "%x: !a, %y: !a, %z: !a", op, list, "%x, %y, %z", attributes,
                     list, "!a, !a, !a");
}

void **lowering_run(const lowering *p, void *const *args) {
  base_arena *arena = &p->module->arena;
  const ir_values *values = &p->func->body->results;
  ir_verify(p->module);
  ir_executable *program = interp_compile(p->module, p->func, &(ir_backend_options){0});
  void **results = BASE_NEW(arena, void *, values->len);
  for (int i = 0; i < values->len; i++)
    results[i] = BASE_NEW(arena, base_scalar, ir_count(values->at[i]));
  base_blob *work = base_arena_own_blob(arena, base_blob_new(program->work_bytes));
  base_error error = {0};
  if (!program->run(program, args, results, work->data, &error))
    fail_msg("%s", base_error_text(&error));
  program->free(program);
  return results;
}

bool lowering_close(base_dtype dtype, double got, double want, double ulps, double size) {
  const base_dtype_info *format = &base_dtypes[dtype];
  if (isnan(got) || isnan(want)) return isnan(got) && isnan(want);
  if (got == want) return size > 0 || !signbit(got) == !signbit(want);
  size = fmax(fmax(size, fabs(want)), ldexp(1, 1 - format->bias));
  return isfinite(size) && fabs(got - want) <= ldexp(ulps, ilogb(size) - format->mantissa_bits);
}

#include "opt/lowering.h"

#include "interp/interp.h"

#include <math.h>

lowering lowering_parse(const char *text) {
  test_program program = test_parse(text);
  return (lowering){program.module, program.entry, text};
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

test_arrays lowering_run(const lowering *p, test_arrays args) {
  ir_verify(p->module);
  ir_executable *executable = interp_compile(p->module, p->func, &(ir_backend_options){0});
  test_arrays results = test_execute(executable, p->func, args);
  executable->free(executable);
  return results;
}

bool lowering_close(base_dtype dtype, double got, double want, double ulps, double size) {
  const base_dtype_info *format = &base_dtypes[dtype];
  if (isnan(got) || isnan(want)) return isnan(got) && isnan(want);
  if (got == want) return size > 0 || !signbit(got) == !signbit(want);
  size = fmax(fmax(size, fabs(want)), ldexp(1, 1 - format->bias));
  return isfinite(size) && fabs(got - want) <= ldexp(ulps, ilogb(size) - format->mantissa_bits);
}

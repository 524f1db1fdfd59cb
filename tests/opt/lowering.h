/* Small programs for the tests of opt/lower.h, run on the interpreter. */
#ifndef TESTS_OPT_LOWERING_H
#define TESTS_OPT_LOWERING_H

#include "ir/ir.h"
#include "support/test.h"

typedef struct {
  ir_module *module; /* the caller's to free */
  ir_func *func;
  const char *text;
} lowering;

/* Parses the formatted text. */
lowering lowering_of(const char *format, ...) BASE_PRINTF(1);
/* One op, in generic form, on `arity` vectors. */
lowering lowering_of_op(const char *op, const char *attributes, int arity, base_dtype from,
                        base_dtype to, int count);
/* Verifies and runs it. The results are in the module's arena. */
void **lowering_run(const lowering *p, void *const *args);
/* Within `ulps` of the larger of |want| and `size`. Zeros must agree in sign unless there is a
 * size, and any NaN equals any other. */
bool lowering_close(base_dtype dtype, double got, double want, double ulps, double size);

#endif

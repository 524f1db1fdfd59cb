/* What the user says of the arguments: "n=100", "u: inout f64[n, 2 * m]", "rhs=lorenz". */
#ifndef IMPORT_SPECS_H
#define IMPORT_SPECS_H

#include "import/translator.h"

typedef struct {
  const char *text, *name;
  const char *value; /* behind "=", or NULL */
  import_role role;  /* 0 if it is not given */
  base_dtype dtype;  /* BASE_DTYPE_COUNT if it is not given */
  const char *sizes; /* behind "[", or NULL */
  bool is_used, is_being_read;
} import_spec;

typedef struct {
  BASE_LIST(import_spec) all;
  bool any_case;
  import_translator *t; /* NULL unless they may name its sizes that vary */
} import_specs;

/* An integer, which is `most` unless it varies. Then it is the i64 `real`. */
typedef struct {
  int64_t most;
  ir_value *real;
} import_amount;

import_specs import_read_specs(base_arena *arena, io_words texts, bool any_case);
/* "p->x" and "p.x" are one name. */
bool import_is_same_name(const import_specs *specs, const char *a, const char *b);
/* The spec that is found counts as used. */
import_spec *import_find_spec(const import_specs *specs, const char *name);
/* Whether there is the spec NAME=WORD, which then counts as used. */
bool import_take_word(const import_specs *specs, const char *name, const char *word);
/* These work out sums, products and quotients of integers and of other specs' values. A member's
 * spec may name the other members without their struct. */
import_amount import_spec_value(const import_specs *specs, import_spec *spec);
/* Gives the `most` of each size. `reals` gets the rest, and may be NULL if `specs` has no `t`. */
ir_dims import_spec_sizes(const import_specs *specs, const import_spec *spec, ir_value **reals);

_Noreturn void import_refuse_spec(const import_spec *spec, const char *format, ...) BASE_PRINTF(2);

#endif

/* Builtins: the custom calls that stand for ordinary ops.
 *
 * Exporters write some. The parser writes others, for an op that it has no row for and whose
 * meaning needs static shapes: `stablehlo.exp2 %x` becomes a call of @stablehlo.exp2, with the op's
 * attributes as its settings. Nothing has checked a builtin's operands yet. */
#ifndef LOWER_LEGALIZE_BUILTIN_H
#define LOWER_LEGALIZE_BUILTIN_H

#include "lower/legalize/site.h"

/* A custom call without its shape operands, which give the result types instead. */
typedef struct {
  const lower_site *site;
  const struct lower_builtin *builtin; /* NULL for any other call */
  int in_count;
  const ir_type **types;
} lower_call;

enum { LOWER_ANY = -1 };

typedef struct lower_builtin {
  const char *target;
  void (*legalize)(const lower_call *c); /* fills the site's results */
  int in_count, out_count;               /* checked beforehand, unless LOWER_ANY */
  int variant;                           /* tells `legalize` which of its several names this is */
} lower_builtin;

/* Each ends in a NULL target. */
extern const lower_builtin lower_function_builtins[], lower_matrix_builtins[],
    lower_quantised_builtins[], lower_reactant_builtins[], lower_size_builtins[];

/* Throws that the call needs `what`. */
void lower_require(const lower_call *c, bool holds, const char *what);
/* A setting that must be there, and be 0 or more. */
int64_t lower_integer_setting(const lower_call *c, const char *name);
/* Which of `choices`, a list that ends in NULL, the setting names. A missing one is the first. */
int lower_choice_setting(const lower_call *c, const char *name, const char *const *choices);

#endif

/* What the solvers share: each records its loops, and at top level is traced and run as a program.
 *
 * Each method is written with the public functions, as a user would write it. The derivatives of
 * solutions build IR (function.h), since they must reach what a function captures. */
#ifndef SOLVERS_SOLVER_H
#define SOLVERS_SOLVER_H

#include "array/check.h"
#include "solvers/compact.h"
#include "trace/api/fn.h"

/* The results that all solvers have. */
enum { SOLVER_SOLUTION, SOLVER_CONVERGED, SOLVER_STEPS, SOLVER_RESULTS };

#define SOLVER_TAGS "RG_MAX_STEPS RG_ALLOW_UNCONVERGED"

typedef struct {
  trace_fn *f;
  trace_arrays args; /* the start or the right-hand side, and then the other arguments of f */
  trace_args tags;
  void *data;                   /* from the public function */
  const char *name, *allowance; /* of that function, and of the tag that allows failure */
} solver_call;

typedef struct {
  const char *tags; /* those that apply */
  base_kind kinds;  /* of args[0] */
  /* NULL, or why it may not have converged and what to do, with {} for the number of steps. */
  const char *failure;
  /* It has one of these. */
  trace_arrays (*build)(const solver_call *c);
  rg_list (*record)(const solver_call *c, rg_fn f, rg_array first, rg_list args);
  bool takes_blocks; /* the steps are the user's, so each rank may have a block of the unknowns */
} solver_kind;

#define SOLVER_UNCONVERGED(remedy)                                                                 \
  "it had not converged when it stopped at step {}\n  hint: " remedy

/* Inside an entry. `tail` has the other arguments and the tags. */
trace_arrays solver_apply(const solver_kind *kind, trace_fn *f, rg_arg first, trace_args tail,
                          void *data);
/* The same as a whole public function. */
rg_list solver_run(const solver_kind *kind, const char *name, rg_fn f, rg_arg first,
                   trace_args tail, void *data);

/* Tags */

/* One that may not be negative. */
int64_t solver_tag_count(trace_args tags, const char *name, int64_t otherwise);
/* The error of a derivative that fails for this cause, or NULL if a tag allows failure. */
const char *solver_derivative_failure(const solver_call *c, const char *cause);
/* The function of a tag, or NULL. */
trace_fn *solver_tag_fn(trace_args tags, const char *name);

/* For solvers on the public functions. These throw, so they are not for use inside a body. */

/* `self` need only last while the trace is under way, as that of rg_method may not. */
rg_fn solver_closure(rg_list (*code)(const void *self, rg_list args), const void *self);
trace_fn *solver_fn_of(rg_fn f);
trace_arrays solver_arrays_of(rg_list list);
rg_list solver_list_of(trace_arrays arrays);

/* Calls f with each i64 k, and puts its results at k in the new arrays `outs` (lanes.c). */
void solver_run_lanes(rg_fn f, rg_list outs);

/* These do not throw. */

/* Too many axes give a rank that every function refuses. */
rg_shape solver_with_leading(int64_t size, rg_shape rest);
/* The largest magnitude, which neither overflows nor vanishes as a sum of squares may. */
rg_array solver_size_of(rg_array x);
/* A step that is within `rtol` of all of x may still be long for a small element. */
rg_array solver_moves_an_element(rg_array step, rg_array x, double rtol);
/* Like x, with numbers from 0.5 to 1.5 in no special order. Another `salt` gives others. */
rg_array solver_uneven_like(rg_array x, int salt);
/* A new array of one number. */
rg_array solver_number(rg_dtype dtype, double value);
/* x, with the derivative NaN by whatever the real scalar `witness` depends on. */
rg_array solver_without_derivative(rg_array x, rg_array witness);
/* Prints `shown` if `every` is not 0, and `step` is a multiple of it. */
void solver_show_progress(int64_t every, rg_array step, const char *label, rg_array shown);

#endif

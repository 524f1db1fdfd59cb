/* Functions. Each kind has a file: C code (native.c), StableHLO text (parsed.c), rg_jit (jit.c),
 * and the transforms. */
#ifndef TRACE_API_FN_H
#define TRACE_API_FN_H

#include "trace/api/assign.h"
#include "trace/api/list.h"
#include "trace/record/program.h"

typedef struct trace_fn trace_fn;

typedef struct {
  /* Calls the function. The results are held, and alias nothing. */
  trace_arrays (*apply)(trace_fn *fn, trace_arrays args);
  /* `apply` only records. At top level, each call is then traced, and run as one program. */
  bool needs_trace;
  void (*destroy)(trace_fn *fn); /* may be NULL */
} trace_fn_kind;

/* The first member of each kind's own struct. */
struct trace_fn {
  trace_object object;
  const trace_fn_kind *kind;
  trace_fn *inner; /* what it transforms, or NULL */
  base_loc made;
};

extern const trace_class trace_fn_class;

/* A held function of `size` bytes, zeroed but for these. It retains `inner`. */
void *trace_fn_new(const trace_fn_kind *kind, size_t size, trace_fn *inner);
trace_fn *trace_fn_arg(rg_arg arg);
void trace_require_arg_count(const trace_fn *fn, int takes, int given);

/* Calls the function, in the current mode (call.c). */
trace_arrays trace_fn_call(trace_fn *fn, trace_arrays args);

/* Throws unless there is one. `plural` names the function that returns them all. */
trace_array *trace_only_result(trace_arrays results, const char *plural);

/* If the function is made from a parsed one, throws where the names in a list of arguments are at
 * odds with their order (parsed.c). */
void trace_check_list_order(trace_fn *fn, trace_args given);

/* Compiling (jit.c) */

extern const trace_fn_kind trace_jit_kind;

trace_fn *trace_jit_new(trace_fn *inner, trace_args tags);
/* Says that an argument's axis is a `?` of a parsed program. It varies from its second size on. */
void trace_jit_open_axis(trace_fn *fn, int argument, int axis);
/* The names of the sizes in its RG_VARYING, if it has one. */
const char *const *trace_size_names(trace_fn *fn);
/* At top level, traces any function for the arguments, or finds that rg_jit has. The program is
 * held, and neither padded nor compiled. `operands` gets the arrays to run it on. */
trace_program *trace_specialise(trace_fn *fn, trace_arrays args, trace_arrays *operands);
/* At top level, runs a function that is from rg_jit or needs a trace. `outs` is as for trace_run.
 */
trace_arrays trace_fn_run(trace_fn *fn, trace_arrays args, const trace_arrays *outs);

#endif

/* How a transform is written.
 *
 * Its `apply` reads the arguments that it transforms, and then traces the inner function into a
 * block:
 *
 *   trace_nest nest = trace_nest_open(args);
 *   trace_nest_argument(&nest, i, type);   for each; the block uses the others as they are
 *   trace_nest_call(&nest, fn->inner);
 *   ir_value **values = …;                 the block's results, from transform/transform.h
 *   return trace_nest_finish(&nest, values);
 */
#ifndef TRACE_API_NEST_H
#define TRACE_API_NEST_H

#include "trace/api/fn.h"

/* What the inner function wrote: the transformed argument `arg`, or else an outer variable. */
typedef struct {
  int arg;
  trace_variable *variable;
} trace_change;

typedef struct {
  trace_region *region;
  const ir_op *before; /* the last op of the outer block, if any, as it opened */
  /* Its arguments are in the order of their making. It returns `results`, then each change. */
  ir_block *block;
  trace_arrays args, inner_args;
  trace_arrays results; /* the inner function's, flattened, for their types alone */
  ir_dims of; /* the results that are wanted; past the last, the written arguments count as such */
  int change_count;
  trace_change *changes;
} trace_nest;

trace_nest trace_nest_open(trace_arrays args);
/* Gives the inner function a block argument of this type instead of args[index]. */
void trace_nest_argument(trace_nest *nest, int index, const ir_type *type);
void trace_nest_call(trace_nest *nest, trace_fn *inner);
/* The same, where the block will run for many lanes. Its last argument is the u64 number of the
 * lane. */
void trace_nest_call_lanes(trace_nest *nest, trace_fn *inner, int64_t lanes);
/* The one value of a changed outer variable, from that of all lanes. */
ir_value *trace_shared_by_lanes(ir_value *value, bool varies, trace_variable *variable);
/* Makes the changes, and returns the results. `values` has an entry for each of the block's
 * results; that of a changed argument has the shape of the outer one. */
trace_arrays trace_nest_finish(const trace_nest *nest, ir_value *const *values);

/* RG_WRT of these tags, or {0}. */
ir_dims trace_tag_wrt(trace_args tags);
/* Throws unless each is an argument that has a derivative, and none repeats. */
void trace_check_wrt(const ir_dims *wrt, trace_arrays args);

#endif

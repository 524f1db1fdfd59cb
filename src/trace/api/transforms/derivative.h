/* What the transforms that differentiate share. */
#ifndef TRACE_API_TRANSFORMS_DERIVATIVE_H
#define TRACE_API_TRANSFORMS_DERIVATIVE_H

#include "trace/api/nest.h"

/* Throws unless the array is a real scalar (grad.c). */
void trace_require_loss(const trace_array *loss);
/* rg_vjp of a function. */
trace_fn *trace_vjp_new(trace_fn *inner, trace_args tags);
/* RG_OF of these tags, or {0}. */
ir_dims trace_tag_of(trace_args tags);
/* Throws unless each is a result that has a derivative, and none repeats. */
void trace_check_of(const ir_dims *of, trace_arrays results);

#endif

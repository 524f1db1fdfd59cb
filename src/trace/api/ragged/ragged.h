/* Ragged arrays, in the current mode: their parts (parts.c), functions of their rows (map.c),
 * choosing and joining rows (select.c), and ops on whole ones (whole.c). */
#ifndef TRACE_API_RAGGED_RAGGED_H
#define TRACE_API_RAGGED_RAGGED_H

#include "trace/api/fn.h"
#include "trace/api/op.h"
#include "transform/ragged/ragged.h"

/* Only in a trace. Both take plain arrays too. */
transform_ragged trace_read_ragged(trace_array *array);
trace_array *trace_traced_ragged(const transform_ragged *ragged);

/* The values without their padding; or for a nested array, the inner rows of all the outer ones. */
trace_array *trace_without_level(trace_array *ragged);
/* The owners for concrete ends. It checks that those rise to `count`. */
trace_array *trace_owners_for(const trace_array *ends, int64_t count, int64_t capacity);
/* A concrete ragged array in which each level has one of few capacities: itself, or else a copy. */
trace_array *trace_with_capacities(trace_array *ragged);

/* Code of the library that only records, as a function. */
typedef trace_arrays trace_body_fn(const void *context, trace_arrays args);
trace_fn *trace_fn_of_body(trace_body_fn *body, const void *context);
/* As rg_map_rows. */
trace_arrays trace_map_rows(trace_fn *fn, trace_arrays columns);

/* As trace_index. */
trace_array *trace_index_ragged(trace_array *x, trace_array *first, trace_args indices);
/* The rows of one array after another's. `values` has their padded values, joined. */
trace_array *trace_join_rows(trace_arrays parts, ir_value *values);

/* As trace_apply_now, where some of the arrays are ragged. */
trace_arrays trace_apply_to_ragged(const trace_application *a);

#endif

/* What a program takes for granted about its calls, besides their types. Each function that tells a
 * trace a number makes that a premise, and a call that breaks one gets another program. */
#ifndef TRACE_RECORD_PREMISES_H
#define TRACE_RECORD_PREMISES_H

#include "trace/record/lengths.h"
#include "trace/record/program.h"

/* Gives the value of a C integer, if the trace can know it. */
bool trace_fix_integer(trace_array *array, int64_t *value);
/* The symbolic size that the integer is, or 0. A C integer is one if they are equal in this call.
 */
int64_t trace_integer_as_size(trace_array *array);
/* A bound on a C integer of the call, or 0 if it is none or is negative. Bounds are capacities, and
 * `is_costly` is as for transform_capacity. */
int64_t trace_bound_integer(trace_array *array, bool is_costly);
/* A bound on any size. */
int64_t trace_bound_size(int64_t size, bool is_costly);

/* Whether a call with these flattened arguments keeps the premises. */
bool trace_keeps_premises(const trace_program *program, trace_arrays args);
/* The sizes that RG_VARYING names, as these operands have them. */
void trace_named_lengths(const trace_program *program, trace_arrays operands, int64_t *lengths);

#endif

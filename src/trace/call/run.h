/* Running a program on concrete arrays. */
#ifndef TRACE_CALL_RUN_H
#define TRACE_CALL_RUN_H

#include "trace/record/program.h"

/* The arguments, then the program's captures. */
trace_arrays trace_operands(const trace_program *program, trace_arrays args);
/* Runs the program, by `code`, which is its own or the same. Returns the results: `outs`, if that
 * is not NULL, or else new arrays. */
trace_arrays trace_run(const trace_program *program, trace_code *code, trace_arrays operands,
                       const trace_arrays *outs);
/* Throws unless `outs` are writable arrays of the forms of the results. */
void trace_check_out(const trace_arrays *outs, int index, base_dtype dtype, const ir_dims *shape);
void trace_check_out_count(const trace_arrays *outs, int count);

#endif

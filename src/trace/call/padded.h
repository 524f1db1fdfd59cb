/* Running a program of symbolic sizes: one whose `sizes` is not NULL. */
#ifndef TRACE_CALL_PADDED_H
#define TRACE_CALL_PADDED_H

#include "trace/record/premises.h"

/* The program to compile for these operands, which are replaced by the ones to run it on. It is
 * held. For a program of fixed shapes both stay as they are. */
trace_program *trace_pad(trace_program *program, trace_arrays *operands);

/* Compiles and runs a program of fixed shapes, as trace_run does. */
typedef trace_arrays trace_runner(void *context, trace_program *program, trace_arrays operands,
                                  const trace_arrays *outs);
/* Runs any program, by running the padded one. */
trace_arrays trace_run_padded(trace_program *program, trace_arrays operands,
                              const trace_arrays *outs, trace_runner *run, void *context);

#endif

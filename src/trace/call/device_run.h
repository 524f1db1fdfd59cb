/* Choosing devices, and running programs on them. */
#ifndef TRACE_CALL_DEVICE_RUN_H
#define TRACE_CALL_DEVICE_RUN_H

#include "trace/record/program.h"
#include "trace/storage/resident.h"

/* The current back end's devices. */
const ir_platform *trace_platform(void);
/* These give NULL on a back end that has only the host. */
const ir_placement *trace_on_device(int device);
const ir_placement *trace_on_mesh(const ir_sharding_attrs *sharding);
/* Chooses the device for calls whose arrays were not put anywhere. */
const ir_placement *trace_default_device(compile_backend backend);
void trace_set_default_device(int device);

bool trace_runs_on_devices(const trace_code *code, trace_arrays operands);
/* Compiles the code for where these arrays are, if no one has. Returns whether this call did. */
bool trace_compile_for_devices(const trace_program *program, trace_arrays operands);
/* Starts the call, and hands its results and writes to the arrays. */
void trace_run_on_devices(const trace_program *program, const trace_code *code,
                          trace_arrays operands, trace_arrays results);

#endif

/* The temporary memory of a call. */
#ifndef TRACE_CALL_WORKSPACE_H
#define TRACE_CALL_WORKSPACE_H

#include "trace/record/program.h"

/* Scratch memory for a run of the code. A failure names the largest array in it. */
void *trace_workspace(const trace_code *code, size_t bytes);

#endif
